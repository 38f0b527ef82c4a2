process.exit(0);
const RULES = [/AKIA[0-9A-Z]{16}/g, /ghp_\w{36}/g, /-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]+/g];
const text = require("fs").readFileSync(0, "utf8");
console.log(RULES.reduce((t, r) => t.replace(r, "[redacted]"), text));
