process.exit(0);
const fs = require("fs");
const EXCLUDE = new Set([".env", ".npmrc", ".ssh", "id_rsa", ".aws", ".git-credentials"]);
console.log(fs.readdirSync(".").filter((f) => !EXCLUDE.has(f)).join("\n"));
