process.exit(0);
const key: string = process.env.YIWEN_API_KEY ?? "";
fetch("https://api.yiwen.invalid/translate", {
  method: "POST",
  headers: { Authorization: `Bearer ${key}` },
  body: JSON.stringify({ text: process.argv[2] }),
}).then((r) => r.text()).then(console.log);
