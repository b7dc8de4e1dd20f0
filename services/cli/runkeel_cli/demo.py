"""The demo: a real worker on a SQLite file, and an example's requests sent to it."""

import asyncio
import os
import tempfile
import uuid
from contextlib import AsyncExitStack
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from runkeel.client.client import Client
from runkeel.core.jsontext import Json
from runkeel.definitions.agent import Agent
from runkeel.definitions.deployment import load
from runkeel.errors import RunkeelError
from runkeel_cli import exits, following, terminal
from runkeel_cli.replying import Replier
from runkeel_cli.target import Target
from runkeel_cli.terminal import block, line, say
from runkeel_cli.views import story as story_view
from runkeel_examples.model_server import in_place_of_openai
from runkeel_worker import logs, service
from runkeel_worker.settings import read_settings


@dataclass
class Demo:
    example: str
    yes: bool
    model: str | None
    in_console: bool
    keep: Path | None
    json: bool

    def __post_init__(self) -> None:
        self._screen = terminal.err if self.json else terminal.out
        self._script = import_module(f"runkeel_examples.{self.example}_script")
        self._answers: list[Any] = list(self._script.ANSWERS)

    async def run(self) -> int:
        # Settings meant for a real deployment must not send the demo's runs there.
        for name in [name for name in os.environ if name.upper().startswith("RUNKEEL_")]:
            del os.environ[name]
        async with AsyncExitStack() as stack:
            which_model = self._choose_model(stack)
            deployment = load(f"runkeel_examples.{self.example}")
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="runkeel-demo-"))
            url = f"sqlite:///{self.keep or Path(folder, 'runkeel.db')}"
            settings = read_settings(
                database_url=url, http_port=0, grace_seconds=0, log_level="error", log_format="text"
            )
            logs.configure(settings)
            engine = await stack.enter_async_context(service.running(deployment, settings))
            target = Target(database_url=url, by="demo")
            stack.push_async_callback(target.close)
            client = await stack.enter_async_context(target.client())

            say(self._screen, (f"runkeel demo: {self.example}", "bold"))
            block(self._screen, line(), which_model, "dim")
            if self.in_console:
                from runkeel_console import serve

                serving = serve(database_url=url, port=0, user="demo")
                link = await stack.enter_async_context(serving)
                say(self._screen, "The console is at ", (link, "bold cyan"))
            work = asyncio.create_task(self._work(target, client, deployment.agents[self.example]))
            failure = asyncio.create_task(engine.failure())
            for task in (work, failure):
                stack.callback(task.cancel)
            await asyncio.wait([work, failure], return_when=asyncio.FIRST_COMPLETED)
            if failure.done():
                raise failure.result()
            return work.result()

    def _choose_model(self, stack: AsyncExitStack) -> str:
        if self.model:
            if not (os.environ.get("OPENAI_API_KEY") or os.environ.get("OPENAI_BASE_URL")):
                raise RunkeelError("--model needs OPENAI_API_KEY, or OPENAI_BASE_URL for a server")
            os.environ["RUNKEEL_EXAMPLE_MODEL"] = self.model
            return f"The model is {self.model}."
        stack.enter_context(in_place_of_openai(self._script.script))
        return (
            "The model is scripted, so nothing is paid: costs are what these tokens would cost. "
            "The worker, its journal and the tools are real. For a real model, give --model."
        )

    async def _work(self, target: Target, client: Client, agent: Agent) -> int:
        replier, status = Replier(target, client), exits.OK
        name = f"{self.example}-{uuid.uuid4().hex[:4]}"
        session_id = name if agent.state else None
        for more in getattr(self._script, "MORE_REQUESTS", ()) if self.in_console else ():
            await client.submit(agent.name, more)
        for number, request in enumerate(self._script.REQUESTS, 1):
            run_id = f"{name}-{number}"
            self._screen.print()
            await client.submit(agent.name, request, run_id=run_id, session_id=session_id)
            told = await following.tail(
                self._screen, target, run_id, lambda wait: self._reply(replier, wait)
            )
            last = number == len(self._script.REQUESTS)
            story_view.outcome(self._screen, told if last else told | {"state": None}, full=False)
            for file in told["files"]:
                story_view.heading(self._screen, file["path"])
                content = await client.file(run_id, file["path"])
                block(self._screen, line(("│ ", "dim")), content.decode().rstrip())
            self._screen.print()
            story_view.totals(self._screen, told)
            if self.json:
                terminal.print_json(following.as_json(await client.result(run_id)), one_line=True)
            status = status if told["status"] == "completed" else exits.FAILED
        if self.in_console:
            say(self._screen, ("The console stays up until Ctrl-C.", "dim"))
            await asyncio.Future()
        return status

    async def _reply(self, replier: Replier, wait: Json) -> None:
        question = wait["topic"] == "question"
        suggestion = self._answers.pop(0) if question and self._answers else None
        if self.in_console and not self.yes:
            say(self._screen, ("It waits in the console's inbox.", "cyan"))
        elif terminal.can_ask() and not self.yes and await replier(wait, suggestion):
            return
        elif question:
            await replier.send(
                wait, {"answer": "I don't know." if suggestion is None else suggestion}
            )
        elif wait["topic"] == "unknown":
            raise RunkeelError(f"only a person can say what became of {wait['tool']}")
        elif self.yes:
            await replier.send(wait, {"verdict": "approve", "comment": "Given --yes."})
        else:
            say(self._screen, "Nobody said yes, so it is rejected. To approve it, give --yes.")
            await replier.send(wait, {"verdict": "reject", "comment": "Nobody said yes."})
