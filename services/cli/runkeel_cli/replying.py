"""Asking the person at the terminal for a decision, an answer or an outcome, and sending it."""

from typing import Any

from runkeel.client.client import Client
from runkeel.core.jsontext import Json
from runkeel.errors import RunkeelError
from runkeel.reports.replies import reply_to
from runkeel.reports.text import json_source
from runkeel_cli import exits, inputs, sending, terminal
from runkeel_cli.target import Target
from runkeel_cli.terminal import ask, count, err, say
from runkeel_cli.views import waits as wait_view

_PATIENCE_SECONDS = 30
_VERBS = {"approve": ("Approve", "Approved"), "reject": ("Reject", "Rejected")}


class Replier:
    def __init__(self, target: Target, client: Client) -> None:
        self._target, self._client = target, client
        self.quit = False

    async def __call__(self, wait: Json, suggestion: Any = None) -> bool:
        """Ask about a wait whose card is on the screen. False if it is left open."""
        while True:
            try:
                if (fields := await self._ask(wait, suggestion)) is None:
                    break
                await self.send(wait, fields)
                return True
            except RunkeelError as error:
                terminal.complain(str(error))
                if getattr(error, "code", None) in ("too_late", "not_allowed"):
                    return False
                wait_view.card(err, wait)  # A "yes" is for what is on the screen, not an edit.
            except TimeoutError:
                terminal.complain("it was sent, and takes effect when a worker is running")
                return True
            except EOFError:
                self.quit = True
                break
        wait_view.how_to_reply(err, wait)
        return False

    async def send(self, wait: Json, fields: Json) -> None:
        await self._client.send(
            *reply_to(wait, self._target.person, fields),
            wait=_PATIENCE_SECONDS,
            arguments_hash=wait["arguments_hash"],  # A signature is for what was shown.
        )

    async def _ask(self, wait: Json, suggestion: Any) -> Json | None:
        if wait["topic"] == "approval":
            return await _decision(wait)
        if wait["topic"] == "unknown":
            return await _outcome()
        otherwise = "skip" if suggestion is None else json_source(suggestion)
        text = await ask(f"Your answer (Enter for {otherwise}):")
        answer = inputs.typed_answer(text, wait["schema"]) if text else suggestion
        return None if answer is None else {"answer": answer}


async def walk_through(target: Target, waits: list[Json]) -> None:
    say(err, f"{len(waits):,} waiting. You are {target.person}. Ctrl-D stops.")
    settled = 0
    async with target.client() as client:
        replier = Replier(target, client)
        for wait in waits:
            if not replier.quit and await target.waits(wait_id=wait["id"]):
                wait_view.card(err, wait)
                settled += await replier(wait)
    err.print()
    say(err, f"You settled {settled:,} of {len(waits):,}.")


async def decide(
    target: Target, fields: Json, yes: bool, wait: float | None, arguments_hash: str | None
) -> int:
    """With no `approval_id`, the run's only approval is shown, and decided if that is confirmed."""
    verb, done = _VERBS[fields["verdict"]]
    if target.has_database or not fields["approval_id"]:
        await target.run(fields["run_id"])
    if not fields["approval_id"]:
        only = await _only_approval(target, fields["run_id"])
        if not yes and not terminal.can_ask():
            raise RunkeelError(f"name the approval, {only['id']}, or give --yes")
        wait_view.card(err, only)
        if not (yes or await terminal.confirm(f"{verb} it?")):
            return exits.FAILED
        fields = fields | {"approval_id": only["id"]}
    signed = fields | {"by": target.person}
    return await sending.send(target, "decide", signed, done, wait, arguments_hash)


async def _only_approval(target: Target, run_id: str) -> Json:
    waits = await target.waits(run_id=run_id, topic="approval", tenants=[target.one_tenant])
    if not waits:
        raise RunkeelError(f"the run {run_id!r} has no open approval")
    if len(waits) > 1:
        names = ", ".join(f"{wait['id']} ({wait['tool']})" for wait in waits)
        raise RunkeelError(f"the run has {count(len(waits), 'open approval')}; name one: {names}")
    return waits[0]


async def _choose(question: str, *choices: str) -> str:
    """Enter alone chooses nothing. Every question can be skipped."""
    choices = (*choices, "skip")
    offered = ", ".join(f"[{choice[0]}]{choice[1:]}" for choice in choices)
    while True:
        typed = (await ask(f"{question} {offered}:")).lower()
        if chosen := next((x for x in choices if typed in (x, x[0])), None):
            return chosen


async def _decision(wait: Json) -> Json | None:
    match await _choose("Approve?", "yes", "no", "edit"):
        case "yes":
            return {"verdict": "approve"}
        case "no":
            return {"verdict": "reject", "comment": await ask("Why (the model is told):") or None}
        case "edit":
            edit = await _edited(wait["arguments"])
            wait_view.card(err, wait | {"arguments": edit, "summary": "With your changes:"})
            if not await terminal.confirm("Approve it like this?"):
                wait_view.card(err, wait)
                return await _decision(wait)
            return {"verdict": "approve", "arguments": edit}
    return None


async def _edited(arguments: Json) -> Json:
    say(err, ("Enter keeps a value. Type text as it is, and anything else as JSON.", "dim"))
    edit = dict(arguments)
    for name, value in arguments.items():
        if text := await ask(f"{name} [{json_source(value)}]:"):
            plain = isinstance(value, str) and not text.startswith('"')
            edit[name] = text if plain else inputs.json_value(name, text)
    return edit


async def _outcome() -> Json | None:
    say(err, ("Look in the system that the tool acts on before you say.", "dim"))
    outcome = await _choose("What became of it?", "done", "failed", "retry")
    if outcome == "skip":
        return None
    told = None if outcome == "retry" else await ask("What is the model told (optional):")
    return {"outcome": outcome, "result": told or None}
