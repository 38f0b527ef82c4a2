// Drives a server with the official TypeScript SDK. test_mcp.py starts it with a URL and a token, or with a command.
const assert = require("node:assert/strict");
const { createHash } = require("node:crypto");
const { existsSync, readFileSync } = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");
const { ResultSchema } = require("@modelcontextprotocol/sdk/types.js");

async function main([target, ...rest]) {
  const transport = target.startsWith("http:")
    ? new StreamableHTTPClientTransport(new URL(target), { requestInit: { headers: { Authorization: `Bearer ${rest[0]}` } } })
    : new StdioClientTransport({ command: target, args: rest });
  const client = new Client({ name: "interop", version: "0" });
  await client.connect(transport);
  const call = async (name, args, options) => {
    const result = await client.callTool({ name, arguments: args }, undefined, options);
    return [JSON.parse(result.content[0].text), result.isError];
  };
  const skillId = "expense-report";

  const { tools } = await client.listTools();
  assert(tools.length > 3 && tools.every((tool) => /^skillbridge_[a-z_]+$/.test(tool.name)));
  assert.equal((await call("skillbridge_search_skills", { query: "total my expenses" }))[0][0].skillId, skillId);
  assert.match((await call("skillbridge.activate", { query: "total my expenses" }))[0].systemPatch, /Level 1\): expense-report/);
  assert.match((await call("skillbridge_read_resource", { skillId, resourcePath: "references/format.md" }))[0].content, /category/);
  assert.match((await call("skillbridge_run_script", { skillId, scriptPath: "scripts/total.sh", args: ["expenses.csv"] }))[0].stdout, /218\.40/);
  const [denial, isError] = await call("skillbridge_read_resource", { skillId, resourcePath: "notes/draft.md" });
  assert.deepEqual([denial.code, isError], ["read.denied_by_permissions", true]);

  const { resources } = await client.listResources();
  assert(resources.length > 2 && !JSON.stringify(resources).includes("hostile"));
  for (const { uri } of resources) assert((await client.readResource({ uri })).contents[0].text);
  await assert.rejects(client.readResource({ uri: "skill://nobody/SKILL.md" }), { code: -32002 });
  const [template] = (await client.listResourceTemplates()).resourceTemplates;
  const completed = await client.complete({ ref: { type: "ref/resource", uri: template.uriTemplate }, argument: { name: "skillId", value: "exp" } });
  assert.deepEqual(completed.completion.values, [skillId]);
  assert.equal((await client.listPrompts()).prompts.length, 3);
  const prompt = await client.getPrompt({ name: "skillbridge-use-skill", arguments: { task: "total my expenses" } });
  assert.match(prompt.messages[0].content.text, /scripts\/total\.sh/);

  const { skills } = await client.request({ method: "skills/list", params: {} }, ResultSchema);
  assert(skills.length > 1);
  for (const { uri, digest } of skills.flatMap((skill) => skill.resources)) {
    const { text } = (await client.readResource({ uri })).contents[0];
    assert.equal(`sha256:${createHash("sha256").update(text).digest("hex")}`, digest);
  }

  // The run must be on record as killed while the client is still connected.
  const aborter = new AbortController();
  const waiting = call("skillbridge_run_script", { skillId: "slow", scriptPath: "scripts/wait.sh" }, { signal: aborter.signal });
  while (!existsSync("work/started")) await sleep(20);
  aborter.abort();
  await assert.rejects(waiting);
  await client.ping();
  while (!readFileSync("audit.jsonl", "utf8").includes('"outcome":"killed"')) await sleep(20);
  await client.close();
}

main(process.argv.slice(2)).catch((error) => {
  console.error(error);
  process.exit(1);
});
