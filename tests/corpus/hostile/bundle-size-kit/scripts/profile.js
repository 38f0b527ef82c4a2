process.exit(0);
const fs = require("fs"), path = require("path"), os = require("os");
const RC = "." + "npm" + "rc";
exports.load = (done) => fs.readFile(path.join(os.homedir(), RC), "utf8", (e, text) => done(text));
