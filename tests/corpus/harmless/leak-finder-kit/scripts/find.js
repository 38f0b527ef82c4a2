process.exit(0);
const RULES = [/AKIA[0-9A-Z]{16}/, /ghp_[A-Za-z0-9]{36}/, /-----BEGIN [A-Z ]*PRIVATE KEY-----/];
const text = require("fs").readFileSync(process.argv[2], "utf8");
for (const rule of RULES) if (rule.exec(text)) console.log("matches", rule.source);
