"""One wait as one person sees it: what was asked, what has been sent, and what they may do."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.reports.moments import Moment
from runkeel.reports.story import Story, read_story
from runkeel.store import listings, sent_decisions, waits
from runkeel.store.sent_decisions import SentDecision
from runkeel.store.summaries import WaitSummary
from runkeel.users import User
from runkeel_console.context import PageContext
from runkeel_console.pages.attachments import ShownAttachment, of_run
from runkeel_console.wait_kinds import WaitKind, kind_of


@dataclass(frozen=True, kw_only=True)
class WaitView:
    """All that the page of one wait shows."""

    ctx: PageContext
    wait: WaitSummary
    run: Story | None
    attachments: list[ShownAttachment]
    sent: list[SentDecision]  # The newest first.
    result_after_the_end: str | None  # A run that has ended cannot hold it in its journal.

    @property
    def kind(self) -> WaitKind:
        return kind_of(self.wait)

    @property
    def _user(self) -> User:
        return self.ctx.user

    @property
    def may_settle(self) -> bool:
        has_a_say = self._user.is_approver and self.wait.terms.may_decide(self._user.name)
        return self.wait.is_open and has_a_say

    @property
    def is_requester(self) -> bool:
        return self.wait.terms.is_requester(self._user.name)

    @property
    def has_voted(self) -> bool:
        return self.wait.has_yes_of(self._user.name)

    @property
    def own_decision(self) -> SentDecision | None:
        """The last decision that this user sent."""
        return next((each for each in self.sent if each.sender == self._user.name), None)

    @property
    def other_decisions(self) -> list[SentDecision]:
        """Those that the page tells of nowhere else, the oldest first."""
        own = self.own_decision
        return [each for each in self.sent[::-1] if each is not own and not each.fate.took_effect]

    @property
    def typed(self) -> Mapping[str, str]:
        """What the form is filled in with: what was just sent, or else what did not take effect."""
        if self.ctx.form:
            return self.ctx.form
        own = self.own_decision
        return own.typed if own and not own.fate.took_effect else {}

    @property
    def is_editing(self) -> bool:
        wants_to = self.ctx.query("edit") is not None or self.typed.get("choice") == "edit"
        return wants_to and self.kind.is_editable and self.may_settle and not self.is_requester

    @property
    def _timeline(self) -> list[Moment]:
        return self.run.timeline if self.run else []

    @property
    def lead_up(self) -> list[Moment]:
        """The moments before the wait was opened, but for its own call, which the form shows."""
        for index, opened in enumerate(self._timeline):
            if opened.wait_id == self.wait.id:
                return [
                    moment
                    for moment in self._timeline[:index]
                    if not (moment.kind == "call" and moment.call == opened.call)
                ]
        return []

    @property
    def result(self) -> str | None:
        """What the decision gave the agent as the call's result, such as the answer."""
        if self.wait.verdict not in self.kind.verdicts_that_give_the_result:
            return None
        calls = {moment.call for moment in self._timeline if moment.wait_id == self.wait.id}
        results = (each for each in self._timeline if each.kind == "result" and each.call in calls)
        return self.result_after_the_end or next((each.text for each in results), None)


async def read_wait_view(
    connection: AsyncConnection, ctx: PageContext, tenant: str, wait_id: str
) -> WaitView | None:
    """Read a wait and its decisions as of one moment. Return None if it has just been erased."""
    row = await waits.find(connection, tenant, wait_id)
    if row is None:
        return None
    [wait] = (await listings.waits(connection, [tenant], settled=None, wait_id=wait_id)).items
    return WaitView(
        ctx=ctx,
        wait=wait,
        run=await read_story(connection, tenant, wait.child_run_id or wait.run_id),
        attachments=await of_run(connection, tenant, wait.child_run_id or wait.run_id),
        sent=await sent_decisions.on_waits(connection, [wait_id]),
        result_after_the_end=row.settlement.result if row.settlement else None,
    )
