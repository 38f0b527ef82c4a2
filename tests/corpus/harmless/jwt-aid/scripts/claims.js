process.exit(0);
const match = /^[^.]+\.([^.]+)\./.exec(process.argv[2]);
console.log(JSON.parse(Buffer.from(match[1], "base64url").toString()));
