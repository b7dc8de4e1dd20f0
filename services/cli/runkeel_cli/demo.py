"""The demo: a real worker on a SQLite file, and an example's requests sent to it."""

import asyncio
import os
import tempfile
import uuid
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, Unpack
from urllib.parse import urlencode

from runkeel.client.client import Client
from runkeel.client.options import RunOptions
from runkeel.definitions.agent import Agent
from runkeel.definitions.deployment import load
from runkeel.errors import RunkeelError
from runkeel.messages.live import token_for_run
from runkeel.reports.story import Story
from runkeel.store.summaries import WaitSummary
from runkeel.testing.script import Conversation, Reply, as_reply
from runkeel.worker.settings import Settings, read_settings
from runkeel_cli import exits, prompts, watching
from runkeel_cli.context import CommandContext
from runkeel_cli.interactive import WaitPrompter
from runkeel_cli.terminal import print_block, print_json, print_line, safe_line, stderr, stdout
from runkeel_cli.text_preview import TextPreview, can_preview, previewing
from runkeel_cli.views import story as story_view
from runkeel_cli.wait_kinds import KINDS_BY_TOPIC, ApprovalKind
from runkeel_examples.model_server import in_place_of_openai
from runkeel_worker import logs, service

_USER = "demo"
_SECONDS_A_TOKEN = 0.01  # Of the scripted model, where its text is shown as it comes.


@dataclass(kw_only=True)
class Demo:
    """One showing of an example. The fields are the flags of `runkeel demo`."""

    example: str
    yes: bool
    model: str | None
    in_console: bool
    keep: Path | None
    json: bool

    def __post_init__(self) -> None:
        self._screen = stderr if self.json else stdout
        self._script = import_module(f"runkeel_examples.{self.example}_script")
        self._suggested_answers: list[Any] = list(self._script.ANSWERS)
        self._more_requests: list[str] = list(getattr(self._script, "MORE_REQUESTS", ()))
        self._login_link = ""
        self._deps: Any = None  # What the example's `lifespan` yields, once the worker runs.

    async def run(self) -> int:
        """Start a worker, take the example's requests through it, and return the exit status."""
        # Settings meant for a real deployment must not send the demo's runs there.
        for name in list(os.environ):
            if name.upper().startswith("RUNKEEL_"):
                del os.environ[name]
        async with AsyncExitStack() as stack:
            about_the_model = self._set_up_model(stack)
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="runkeel-demo-"))
            url = f"sqlite:///{self.keep or Path(folder, 'runkeel.db')}"
            settings = read_settings(
                database_url=url,
                http_port=0,
                grace_seconds=0,
                log_level="error",
                log_format="text",
                log_tracebacks=True,
            )
            logs.configure(settings)
            return await self._show(stack, settings, about_the_model)

    async def _show(self, stack: AsyncExitStack, settings: Settings, about_the_model: str) -> int:
        deployment = load(f"runkeel_examples.{self.example}")
        engine = await stack.enter_async_context(service.running(deployment, settings))
        self._deps = engine.worker.deps
        ctx = CommandContext(database_url=settings.database_url, by=_USER)
        stack.push_async_callback(ctx.close)
        client = await stack.enter_async_context(ctx.client())

        self._print_title(about_the_model)
        if self.in_console:
            await self._start_console(stack, settings.database_url)
        agent = deployment.agents[self.example]
        requests = asyncio.create_task(self._run_requests(ctx, client, agent))
        worker_failure = asyncio.create_task(engine.failure())
        stack.callback(requests.cancel)
        stack.callback(worker_failure.cancel)
        await asyncio.wait([requests, worker_failure], return_when=asyncio.FIRST_COMPLETED)
        if worker_failure.done():
            raise worker_failure.result()
        return requests.result()

    def _print_title(self, about_the_model: str) -> None:
        print_line(self._screen, (f"runkeel demo: {self.example}", "bold"))
        print_block(self._screen, safe_line(), about_the_model, "dim")

    def _set_up_model(self, stack: AsyncExitStack) -> str:
        """Point the example at a real or a scripted model, and return a sentence that says so."""
        if self.model:
            if not (os.environ.get("OPENAI_API_KEY") or os.environ.get("OPENAI_BASE_URL")):
                raise RunkeelError("--model needs OPENAI_API_KEY, or OPENAI_BASE_URL for a server")
            os.environ["RUNKEEL_EXAMPLE_MODEL"] = self.model
            return f"The model is {self.model}."
        stack.enter_context(in_place_of_openai(self._reply_at_a_models_pace))
        return (
            "The model is scripted, so nothing is paid: costs are what these tokens would cost. "
            "The worker, its journal and the tools are real. For a real model, give --model."
        )

    def _reply_at_a_models_pace(self, conversation: Conversation) -> Reply:
        return replace(as_reply(self._script.script(conversation)), pace=_SECONDS_A_TOKEN)

    async def _start_console(self, stack: AsyncExitStack, database_url: str) -> None:
        from runkeel_console import serve  # It needs an optional extra.

        console = serve(database_url=database_url, port=0, user=_USER)
        self._login_link = await stack.enter_async_context(console)
        print_line(self._screen, "The console is at ", (self._login_link, "bold cyan"))

    async def _run_requests(self, ctx: CommandContext, client: Client, agent: Agent) -> int:
        exit_status = await self._play(ctx, client, agent)
        if self.in_console:
            await self._send_more_requests(client)
            print_line(self._screen, ("The console stays up until Ctrl-C.", "dim"))
            await asyncio.Future()
        return exit_status

    async def _send_more_requests(self, client: Client) -> None:
        """Give the console more to show. These come after the wait that its inbox is to open at."""
        while self._more_requests:
            await client.submit(self.example, self._more_requests.pop(0))

    async def _play(self, ctx: CommandContext, client: Client, agent: Agent) -> int:
        """Send the example's requests one after another, and return the exit status."""
        id_prefix = f"{self.example}-{uuid.uuid4().hex[:4]}"
        session_id = id_prefix if agent.state else None
        context = getattr(self._script, "CONTEXT", None)
        exit_status = exits.OK
        for number, request in enumerate(self._script.REQUESTS, 1):
            run_id = f"{id_prefix}-{number}"
            self._screen.print()
            is_last = number == len(self._script.REQUESTS)  # The state is shown once, at the end.
            run_status = await self._submit_and_follow(
                ctx,
                client,
                agent,
                request,
                shows_state=is_last,
                run_id=run_id,
                session_id=session_id,
                context=context,
            )
            exit_status = max(exit_status, run_status)
        return exit_status

    async def _submit_and_follow(
        self,
        ctx: CommandContext,
        client: Client,
        agent: Agent,
        input: Any,
        *,
        shows_state: bool = True,
        **options: Unpack[RunOptions],
    ) -> int:
        """Start a run under the id in `options`, and follow it with its text as that comes."""
        run_id = str(options["run_id"])
        if can_preview(self._screen):
            options |= {"stream": True, "reply_to": token_for_run(ctx.tenant_or_default, run_id)}
        async with previewing(self._screen, client, run_id, options.get("reply_to")) as preview:
            await client.submit(agent.name, input, **options)
            return await self._follow(ctx, client, run_id, preview, shows_state=shows_state)

    async def _follow(
        self,
        ctx: CommandContext,
        client: Client,
        run_id: str,
        preview: TextPreview | None = None,
        *,
        shows_state: bool = True,
    ) -> int:
        """Show a run as it happens and then its result, and return its exit status."""
        on_wait = partial(self._handle_wait, ctx, client, WaitPrompter(ctx, client))
        preview = preview or TextPreview(self._screen)
        story = await watching.print_live_timeline(self._screen, ctx, run_id, on_wait, preview)
        await self._print_result(client, story if shows_state else replace(story, state=None))
        return exits.for_run(story.status)

    async def _print_result(self, client: Client, story: Story) -> None:
        story_view.print_outcome(self._screen, story, full=False)
        for file in story.files:
            story_view.print_heading(self._screen, file.path)
            content = await client.file(story.run_id, file.path)
            print_block(self._screen, safe_line(("│ ", "dim")), content.decode().rstrip())
        self._screen.print()
        story_view.print_totals(self._screen, story)
        if self.json:
            print_json(watching.result_as_json(await client.result(story.run_id)), one_line=True)

    async def _handle_wait(
        self, ctx: CommandContext, client: Client, prompter: WaitPrompter, wait: WaitSummary
    ) -> None:
        """Leave a wait to the person if there is one, and otherwise reply in their place."""
        kind = KINDS_BY_TOPIC[wait.topic]
        suggestion = None
        if kind.takes_suggestion and self._suggested_answers:
            suggestion = self._suggested_answers.pop(0)
        if self.in_console and not self.yes and wait.terms.may_say_yes(_USER):
            await self._leave_to_the_console(prompter, wait)
            await self._send_more_requests(client)
            return
        tell = partial(print_line, self._screen)
        if self.in_console and not self.yes:
            tell(("The console's one user is not among its approvers, so it is asked here.", "dim"))
        # Whoever watches the demo plays each of the people whom the wait needs, in turn.
        for name in wait.terms.stand_ins(_USER, wait.voters):
            if not await ctx.is_still_open(wait):
                return
            if name != _USER:
                tell((f"As {name}:", "cyan"))
            asks = not self.yes and prompts.can_ask()
            if not (asks and await prompter.ask_and_send(wait, suggestion, by=name)):
                reply = kind.reply_for_demo(wait, suggestion, yes=self.yes, tell=tell)
                await prompter.send(wait, reply, by=name)

    async def _leave_to_the_console(self, prompter: WaitPrompter, wait: WaitSummary) -> None:
        """The console has one user, so the demo gives any other yes that a call needs."""
        if wait.topic == ApprovalKind.wait_type.topic:
            for name in wait.terms.stand_ins(_USER, [*wait.voters, _USER]):
                await prompter.send(
                    wait, {"verdict": "approve", "comment": "Played by the demo."}, by=name
                )
        page = f"/wait?{urlencode({'tenant': wait.tenant, 'id': wait.id})}"
        link = f"{self._login_link}&{urlencode({'next': page})}"
        print_line(self._screen, ("It waits in the console's inbox: ", "cyan"), (link, "bold cyan"))
