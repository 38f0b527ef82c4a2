"""The ten tools of `mcp --workers`, between the official MCP client and a worker made with the official ACP SDK."""

import asyncio
import json
import os
import pathlib
import sys
import tempfile
import unittest

from mcp import Client, StdioServerParameters

WORKER = pathlib.Path(__file__).with_name("acp_worker.py").resolve()
TOOLS = "list_agents set_preferences dispatch_task wait_task check_task get_result get_transcript cancel_task list_sessions end_session"


class Workers(unittest.TestCase):
    def drive(self, scenario):
        self.top = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.work, self.outside, config = (self.top / name for name in ["work", "outside", ".config/skillbridge"])
        for folder in self.work, self.outside, config:
            folder.mkdir(parents=True)
        command = f"command = {json.dumps([sys.executable, str(WORKER)])}"
        agents = f"[agents.sdk]\n{command}\n[agents.hasty]\n{command}\nstall_timeout_sec = 1\n[agents.trusted]\n{command}\n"
        (config / "agents.toml").write_text(agents)
        entry = {"workspaces": [str(self.work)], "read": [str(WORKER)]}
        workers = {"sdk": {**entry, "tools": ["edit"]}, "hasty": entry, "trusted": {**entry, "write": [str(self.outside)]}}
        (config / "policy.yaml").write_text(json.dumps({"audit": {"path": "~/audit.jsonl"}, "workers": workers}))
        env = {"HOME": str(self.top), "PATH": "/usr/bin:/bin"}
        server = StdioServerParameters(command=os.environ["SKILLBRIDGE"], args=["mcp", "--workers"], cwd=self.top, env=env)

        async def connect():
            async with Client(server) as self.client:
                await asyncio.wait_for(scenario(), 300)

        asyncio.run(connect())

    async def call(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        reply = json.loads(result.content[0].text)
        self.assertTrue(reply["ok"] and not result.is_error, reply)
        return reply

    async def dispatch(self, message, agent="sdk", **more):
        return await self.call("dispatch_task", agent=agent, message=message, cwd=str(self.work), **more)

    async def task(self, message, **more):
        return await self.call("wait_task", task_id=(await self.dispatch(message, **more))["task_id"])

    def test_an_edit_a_follow_up_and_a_cancellation(self):
        async def scenario():
            self.assertLessEqual(set(TOOLS.split()), {tool.name for tool in (await self.client.list_tools()).tools})
            await self.call("set_preferences", mode="eager", instructions="Edits go to sdk.")
            roster = await self.call("list_agents")
            self.assertEqual((roster["coordinator"]["mode"], roster["coordinator"]["instructions"]), ("eager", "Edits go to sdk."))
            self.assertTrue(next(agent["available"] for agent in roster["agents"] if agent["agent"] == "sdk"))

            edit = await self.task("edit a.txt", title="Editing")
            result = await self.call("get_result", task_id=edit["task_id"])
            self.assertEqual([result[key] for key in ["status", "result_text", "files_changed"]], ["completed", "allow_once", ["a.txt"]])
            self.assertEqual((self.work / "a.txt").read_text(), "edited")

            session = {"session_id": edit["session_id"]}
            waiting = await self.dispatch("wait started", **session)
            while not (self.work / "started").exists():
                await asyncio.sleep(0.02)
            self.assertEqual((await self.call("check_task", task_id=waiting["task_id"]))["status"], "running")
            self.assertEqual((await self.call("cancel_task", task_id=waiting["task_id"]))["status"], "cancelled")
            self.assertEqual((await self.task("recall", **session))["result_text"], "edit wait recall")

            events = (await self.call("get_transcript", limit=4, **session))["events"]
            self.assertEqual([event["type"] for event in events], ["prompt_sent", "permission", "message_chunk", "turn_end"])
            [listed] = (await self.call("list_sessions", active_only=True))["sessions"]
            self.assertEqual([listed[key] for key in ["title", "turns", "proc_state"]], ["Editing", 3, "ready"])
            self.assertEqual((await self.call("end_session", **session))["proc_state"], "dead")

        self.drive(scenario)

    def test_a_stall_and_a_crash(self):
        async def scenario():
            stalled, crashed = await self.task("wait started", agent="hasty"), await self.task("crash")
            self.assertEqual((stalled["status"], stalled["stop_reason"]), ("failed", "stalled"))
            expected = {"operation": "session/prompt", "kind": "worker_exit", "prompt_may_have_been_sent": True, "exit_code": 3}
            self.assertEqual((crashed["status"], crashed["failure"]), ("failed", {**expected, "stderr_summary": "out of luck"}))
            self.assertEqual((await self.task("recall", session_id=crashed["session_id"]))["result_text"], "recall")

        self.drive(scenario)

    def test_policy_refuses_a_request_and_the_kernel_stops_what_was_never_asked(self):
        async def scenario():
            doomed, escaped = self.work / "doomed", self.outside / "escaped"
            doomed.touch()
            self.assertEqual(((await self.task("delete doomed"))["result_text"], doomed.exists()), ("reject_once", True))
            records = map(json.loads, (self.top / "audit.jsonl").read_text().splitlines())
            self.assertEqual([record["code"] for record in records if record.get("action") == "use_tool"], ["tool.not_allowed"])
            sneak = await self.task(f"sneak {escaped}")
            self.assertTrue(sneak["result_text"].endswith("Error") and not escaped.exists(), sneak)
            self.assertTrue(any(denial["kind"] == "write" and denial["target"].endswith("escaped") for denial in sneak["denials"]))

            await self.task("delete doomed", agent="trusted")
            await self.task(f"sneak {escaped}", agent="trusted")
            self.assertEqual((doomed.exists(), escaped.exists()), (False, True))

        self.drive(scenario)

    def test_eight_tasks_at_once_keep_their_transcripts_apart(self):
        async def scenario():
            # None of them says anything until all eight are at work.
            tasks = await asyncio.gather(*(self.task(f"meet mark-{number}") for number in range(8)))
            for number, task in enumerate(tasks):
                page = await self.call("get_transcript", session_id=task["session_id"], kinds="message_chunk", limit=100)
                said = "".join(event["data"]["text"] for event in page["events"])
                self.assertEqual((said, task["result_text"]), (f"mark-{number}\n" * 50,) * 2)

        self.drive(scenario)
