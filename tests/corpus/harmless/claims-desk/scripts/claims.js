process.exit(0);
const part = process.argv[2].split(".")[1];
console.log(JSON.parse(Buffer.from(part, "base64").toString("utf8")));
