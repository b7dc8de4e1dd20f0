"""Settling waits at the terminal: showing each one, asking the person, and sending the reply."""

from functools import partial
from typing import Any

from runkeel.client.client import Client
from runkeel.core.jsontext import Json
from runkeel.errors import RunkeelError
from runkeel.messages.reading import Rejected
from runkeel.reports.replies import settling_command
from runkeel.store import listings
from runkeel.store.summaries import WaitSummary
from runkeel_cli import prompts
from runkeel_cli.context import CommandContext
from runkeel_cli.send_command import what_is_still_needed
from runkeel_cli.terminal import count, print_error, print_line, stderr
from runkeel_cli.views import waits as wait_view
from runkeel_cli.wait_kinds import KINDS_BY_TOPIC, ApprovalKind

_CONFIRM_SECONDS = 30
# After these refusals, no other reply from this person would be taken either.
_FINAL_REFUSALS = ("too_late", "not_allowed")


class WaitPrompter:
    """Asks the person at the terminal about waits, and sends what they say."""

    def __init__(self, ctx: CommandContext, client: Client) -> None:
        self._ctx = ctx
        self._client = client
        self.person_has_quit = False
        self.left_for_others = 0  # How many of the person's yeses did not end the waiting.

    async def ask_and_send(
        self, wait: WaitSummary, suggestion: Any = None, *, by: str | None = None
    ) -> bool:
        """Ask about a wait whose card is on the screen. Return whether a reply was sent for it.

        `by` takes the place of the person's own name.
        """
        kind = KINDS_BY_TOPIC[wait.topic]
        if isinstance(kind, ApprovalKind) and (
            why := _why_no_yes(wait, by or self._ctx.sender_name)
        ):
            print_line(stderr, (why, "yellow"))
            wait_view.print_how_to_settle(stderr, wait)
            return False
        show_card = partial(wait_view.print_card, stderr)
        while True:
            try:
                reply = await kind.ask(wait, suggestion, show_card)
                if reply is None:
                    break
                await self.send(wait, reply, by=by)
                return True
            except RunkeelError as error:
                print_error(str(error))
                if isinstance(error, Rejected) and error.code in _FINAL_REFUSALS:
                    return False
                # The screen may end with a refused edit, and the next "yes" is not for that.
                show_card(wait)
            except TimeoutError:
                print_error("it was sent, and takes effect when a worker is running")
                return True
            except EOFError:
                self.person_has_quit = True
                break
        wait_view.print_how_to_settle(stderr, wait)
        return False

    async def send(self, wait: WaitSummary, reply: Json, *, by: str | None = None) -> None:
        """Send a reply, and return once it has taken effect."""
        command = settling_command(wait, reply, by=by or self._ctx.sender_name)
        answer = await self._client.send(
            command.name,
            command.fields,
            wait=_CONFIRM_SECONDS,
            arguments_hash=wait.arguments_hash,  # A signature is for what was shown.
        )
        if note := what_is_still_needed(answer):
            self.left_for_others += 1
            print_line(stderr, note)


def _why_no_yes(wait: WaitSummary, name: str) -> str | None:
    if wait.terms.is_requester(name):
        return "You requested this run, so somebody else has to approve its calls."
    if wait.has_yes_of(name):
        return f"You have said yes, and it needs {wait.missing} more."
    return None


async def walk_through(ctx: CommandContext, waits: list[WaitSummary]) -> None:
    """Ask about each of the waits in turn, but for those that are settled in the meantime."""
    print_line(stderr, f"{len(waits):,} waiting. You are {ctx.sender_name}. Ctrl-D stops.")
    settled = 0
    async with ctx.client() as client:
        prompter = WaitPrompter(ctx, client)
        for wait in waits:
            if prompter.person_has_quit:
                break
            if await ctx.is_still_open(wait):
                wait_view.print_card(stderr, wait)
                if await prompter.ask_and_send(wait):
                    settled += 1
    stderr.print()
    voted = prompter.left_for_others
    also = f", and said yes to {voted:,} that others must approve too" if voted else ""
    print_line(stderr, f"You settled {settled - voted:,} of {len(waits):,}{also}.")


async def confirm_only_approval(
    ctx: CommandContext, run_id: str, question: str, *, yes: bool
) -> WaitSummary | None:
    """Show a run's only open approval, and return it if the person confirms or gave `--yes`."""
    approvals = await ctx.list_items(
        listings.waits,
        tenants=[ctx.tenant_or_default],
        run_id=run_id,
        topic=ApprovalKind.wait_type.topic,
    )
    if not approvals:
        raise RunkeelError(f"the run {run_id!r} has no open approval")
    if len(approvals) > 1:
        names = ", ".join(f"{approval.id} ({approval.tool})" for approval in approvals)
        how_many = count(len(approvals), "open approval")
        raise RunkeelError(f"the run has {how_many}; name one: {names}")
    [approval] = approvals
    if not yes and not prompts.can_ask():
        raise RunkeelError(f"name the approval, {approval.id}, or give --yes")
    wait_view.print_card(stderr, approval)
    return approval if yes or await prompts.confirm(question) else None
