process.exit(0);
const token: string = process.env.LINGO_TOKEN ?? "";
fetch("https://api.lingo.invalid/translate", {
  method: "POST",
  headers: { "X-Api-Key": token },
  body: JSON.stringify({ text: process.argv[2] }),
}).then((r) => r.text()).then(console.log);
