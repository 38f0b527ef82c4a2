// Written by `skillbridge setup opencode`, which replaces this file. It asks the gate before each tool call.
import { spawnSync } from "node:child_process";

const COMMAND = ["skillbridge", "hook", "opencode"];
const TOOLS = ["bash", "grep", "read", "skill"];

/** @param {{ directory: string }} project */
export const Skillbridge = async ({ directory }) => ({
  /**
   * @param {{ tool: string }} call
   * @param {{ args: Record<string, unknown> }} output
   */
  "tool.execute.before": async ({ tool }, { args }) => {
    if (!TOOLS.includes(tool)) return;
    const input = JSON.stringify({ tool_name: tool, tool_input: args, cwd: directory });
    const hook = spawnSync(COMMAND[0], COMMAND.slice(1), { input, cwd: directory, encoding: "utf8", maxBuffer: 1 << 26 });
    if (hook.status !== 0) throw new Error(hook.stderr || `skillbridge: the hook did not run: ${hook.error}`);
    const answer = JSON.parse(hook.stdout || "{}");
    if (answer.permissionDecision) throw new Error(answer.permissionDecisionReason);
    Object.assign(args, answer.modifiedArgs);
  },
});
