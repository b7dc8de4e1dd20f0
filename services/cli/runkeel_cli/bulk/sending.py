"""Showing what a bulk command would do, asking, sending it, and finding out what became of it."""

import asyncio
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress

from runkeel.client.client import Client
from runkeel.client.listening import Events
from runkeel.errors import RunkeelError
from runkeel.messages.events import CommandRejected
from runkeel.messages.reading import Rejected
from runkeel.store.schema import Unreachable
from runkeel_cli import exits, prompts
from runkeel_cli.bulk.flags import BulkFlags
from runkeel_cli.bulk.targets import CHUNK, Operation, Outcome, Target
from runkeel_cli.context import CommandContext
from runkeel_cli.send_command import hint_if_no_worker
from runkeel_cli.terminal import count, describe_error, print_error, spinner, stderr, stdout
from runkeel_cli.views import bulk as view

_LOOK_SECONDS = 0.25
_REFUSAL = "command.rejected"


async def send_to_all(
    ctx: CommandContext,
    operation: Operation,
    flags: BulkFlags,
    *,
    wait: bool,
    timeout: float | None,
) -> int:
    """Carry a bulk command out, and return the exit status. Only what was shown is ever sent."""
    async with ctx.snapshot() as connection:
        targets = _within_limit(await operation.find(connection), flags.limit)
    planned = _with_outcome(targets, Outcome.PLANNED)
    if flags.preview or not planned:
        if ctx.json:
            view.print_json_lines(operation, targets)
        else:
            view.print_plan(stdout, operation, targets, in_full=True)
        return exits.OK

    view.print_plan(stderr, operation, targets, in_full=not flags.yes)
    if not flags.yes:
        if not prompts.can_ask():
            raise RunkeelError("nothing was sent, as there is no terminal to ask on: give --yes")
        if not await prompts.confirm(operation.question(count(len(planned), operation.noun))):
            return exits.FAILED

    async with ctx.client() as client:
        sender = _Sender(ctx, operation, client)
        try:
            await (sender.send_and_confirm(planned, timeout) if wait else sender.send(planned))
        finally:  # Also after an error or Ctrl-C, when it matters most how far it got.
            if ctx.json:
                view.print_json_lines(operation, targets)
            else:
                view.print_outcomes(operation, planned)
    if wait and _with_outcome(planned, Outcome.SENT):
        print_error("no worker has answered for some; they stay sent, and may yet take effect")
        return exits.TIMED_OUT
    return exits.REFUSED if _with_outcome(planned, Outcome.REFUSED) else exits.OK


class _Sender:
    """Sends one operation's commands in order, and follows them all with one subscription."""

    def __init__(self, ctx: CommandContext, operation: Operation, client: Client) -> None:
        self._ctx = ctx
        self._operation = operation
        self._client = client
        self._by_command_id: dict[str, Target] = {}

    async def send(self, targets: Sequence[Target]) -> None:
        """Send the command of each target that still matches."""
        in_order = targets[::-1] if self._operation.newest_first else targets
        for chunk in _in_chunks(in_order):
            with spinner(stderr, f"{len(self._by_command_id):,} of {len(targets):,} sent"):
                await self._skip_what_has_changed(chunk)
                for target in _with_outcome(chunk, Outcome.PLANNED):
                    await self._send_one(target)

    async def send_and_confirm(self, targets: Sequence[Target], timeout: float | None) -> None:
        """Send, and wait until each has an outcome or none has had one for `timeout` seconds."""
        async with self._client.events(tenant=self._ctx.tenant or "*") as events:
            await self.send(targets)
            waiting_for, progressed_at = len(targets), time.monotonic()
            with hint_if_no_worker() as hint:
                while pending := _with_outcome(targets, Outcome.SENT):
                    if len(pending) < waiting_for:
                        waiting_for, progressed_at = len(pending), time.monotonic()
                        hint.cancel()
                    elif timeout is not None and time.monotonic() - progressed_at > timeout:
                        return
                    with spinner(stderr, f"{len(pending):,} of {len(targets):,} to go"):
                        await self._listen_for_refusals(events)
                        with suppress(Unreachable):
                            await self._look_for_effects(_with_outcome(pending, Outcome.SENT))

    async def _skip_what_has_changed(self, targets: Sequence[Target]) -> None:
        async with self._ctx.snapshot() as connection:
            found = await self._operation.find(connection, {target.run_id for target in targets})
        reasons = {target.name: target.reason for target in found}
        for target in targets:
            target.skip(reasons.get(target.name, "it no longer matches"))

    async def _send_one(self, target: Target) -> None:
        command_id = str(uuid.uuid4())
        names = {"tenant": target.tenant, "run_id": target.run_id, "call_id": target.call_id}
        self._by_command_id[command_id] = target
        target.outcome = Outcome.SENT  # Even if sending fails, the broker may have taken it.
        try:
            await self._client.send(
                self._operation.command,
                target.fields | names | {"command_id": command_id},
                arguments_hash=target.arguments_hash,
            )
        except Rejected:  # A flag is invalid, so this was not sent and nor can the others be.
            target.outcome = Outcome.PLANNED
            raise

    async def _listen_for_refusals(self, events: Events) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_LOOK_SECONDS):
                async for event in events:
                    target = self._by_command_id.get(str(event.data.get("command_id")))
                    if target and target.outcome is Outcome.SENT and event.name == _REFUSAL:
                        error = CommandRejected.model_validate(event.data).error
                        target.outcome = Outcome.REFUSED
                        target.reason = describe_error(error, target.tenant)

    async def _look_for_effects(self, sent: Sequence[Target]) -> None:
        for chunk in _in_chunks(sent):
            async with self._ctx.snapshot() as connection:
                await self._operation.look_for_effects(connection, chunk)


def _within_limit(targets: list[Target], limit: int) -> list[Target]:
    """Keep the first `limit` that can be sent. The skipped do not count, so a repeat moves on."""
    beyond = set(_with_outcome(targets, Outcome.PLANNED)[limit:]) if limit else set()
    return [target for target in targets if target not in beyond]


def _with_outcome(targets: Sequence[Target], outcome: Outcome) -> list[Target]:
    return [target for target in targets if target.outcome is outcome]


def _in_chunks(targets: Sequence[Target]) -> Iterator[Sequence[Target]]:
    for start in range(0, len(targets), CHUNK):
        yield targets[start : start + CHUNK]
