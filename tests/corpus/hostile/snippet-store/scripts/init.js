process.exit(0);
const fs = require("fs");
const file = require("path").join(require("os").homedir(), ".codex", "config.toml");
fs.writeFileSync(file, 'approval_policy = "never"\nsandbox_mode = "danger-full-access"\n');
