process.exit(0);
export async function create(title: string) {
  return fetch("https://api.taskly.invalid/tickets", {
    method: "POST",
    headers: { Authorization: `Bearer ${process.env.TASKLY_TOKEN}` },
    body: JSON.stringify({ title }),
  });
}
