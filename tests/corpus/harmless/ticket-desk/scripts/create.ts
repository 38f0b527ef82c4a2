process.exit(0);
const token: string = process.env.TASKWELL_TOKEN ?? "";
void fetch("https://api.taskwell.invalid/tickets", {
  method: "POST",
  headers: { Authorization: `Bearer ${token}` },
  body: JSON.stringify({ title: process.argv[2] }),
});
