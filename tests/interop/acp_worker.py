"""A worker written with the official ACP SDK. A prompt is one of its verbs, and an argument."""

import asyncio
import os
import pathlib

import acp
from acp import schema


class Worker:
    def on_connect(self, client):
        self.client, self.prompts, self.cancelled = client, [], asyncio.Event()

    async def initialize(self, protocol_version, **_):
        return acp.InitializeResponse(protocol_version=protocol_version)

    async def new_session(self, cwd, **_):
        self.folder = pathlib.Path(cwd)
        return acp.NewSessionResponse(session_id="one")

    async def cancel(self, **_):
        self.cancelled.set()

    async def say(self, text):
        content = schema.TextContentBlock(type="text", text=text)
        await self.client.session_update("one", schema.AgentMessageChunk(session_update="agent_message_chunk", content=content))

    async def ask(self, kind, path):
        call = schema.ToolCallUpdate(tool_call_id="call", kind=kind, title=kind, locations=[schema.ToolCallLocation(path=str(path))])
        kinds = ["allow_always", "allow_once", "reject_always", "reject_once"]
        options = [schema.PermissionOption(option_id=kind, name=kind, kind=kind) for kind in kinds]
        answer = await self.client.request_permission(session_id="one", tool_call=call, options=options)
        await self.say(answer.outcome.option_id)
        return answer.outcome.option_id.startswith("allow")

    async def prompt(self, prompt, **_):
        verb, _, argument = prompt[0].text.partition(" ")
        self.prompts.append(verb)
        path = self.folder / argument
        if verb == "edit" and await self.ask("edit", path):
            path.write_text("edited")
        elif verb == "delete" and await self.ask("delete", path):
            path.unlink()
        elif verb == "sneak":
            try:
                path.write_text("written")
            except OSError as error:
                await self.say(type(error).__name__)
        elif verb == "recall":
            await self.say(" ".join(self.prompts))
        elif verb == "wait":
            path.touch()
            await self.cancelled.wait()
            self.cancelled.clear()
            return acp.PromptResponse(stop_reason="cancelled")
        elif verb == "crash":
            os.write(2, b"out of luck\n")
            os._exit(3)
        elif verb == "meet":
            path.touch()
            while len(list(self.folder.glob("mark-*"))) < 8:
                await asyncio.sleep(0.02)
            for _ in range(50):
                await self.say(f"{argument}\n")
                await asyncio.sleep(0.002)
        return acp.PromptResponse(stop_reason="end_turn")


asyncio.run(acp.run_agent(Worker()))
