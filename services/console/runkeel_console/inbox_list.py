"""Which of the open waits a person's inbox lists, and which of them comes next."""

import unicodedata
from collections.abc import AsyncIterator, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Self
from urllib.parse import parse_qsl, urlencode

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.jsontext import as_text
from runkeel.core.wire.fields import ID
from runkeel.errors import InvalidQuery
from runkeel.store import listings, sent_decisions
from runkeel.store.paging import Page
from runkeel.store.sent_decisions import Fate, SentDecision
from runkeel.store.summaries import WaitSummary
from runkeel.users import User
from runkeel_console.wait_kinds import KINDS, kind_of

SHOWN = {
    "mine": "Mine to decide",
    "voted": "Partly approved",
    "my-yes": "Has my yes",
}
MAX_SEARCH_CHARS = 200
# Words and approvers are matched outside the database, so one page looks no further than this.
MAX_WAITS_SEARCHED = 5000
_WAITS_READ_AT_ONCE = 200


@dataclass(frozen=True, kw_only=True)
class InboxList:
    """A page of the inbox: its filters and its cursor, by their names in the address."""

    q: str = ""
    show: str = ""
    kind: str = ""
    tenant: str = ""
    agent: str = ""
    after: str = ""

    @classmethod
    def from_query(cls, query: str) -> Self:
        given = dict(parse_qsl(query))
        listed = cls(**{each.name: given.get(each.name, "").strip() for each in fields(cls)})
        for name, allowed in (("show", SHOWN), ("kind", KINDS)):
            if getattr(listed, name) not in ("", *allowed):
                raise InvalidQuery(f"{name} is one of {', '.join(allowed)}")
        if len(listed.q) > MAX_SEARCH_CHARS:
            raise InvalidQuery(f"a search is at most {MAX_SEARCH_CHARS} characters")
        return listed

    @property
    def values(self) -> dict[str, str]:
        return {name: value for name, value in asdict(self).items() if value}

    @property
    def query(self) -> str:
        """The list as one value, which a wait's own address carries along."""
        return urlencode(self.values)

    @property
    def filters(self) -> dict[str, str]:
        return {name: value for name, value in self.values.items() if name != "after"}

    async def page(self, connection: AsyncConnection, user: User, size: int) -> Page[WaitSummary]:
        """Return the waits that match. It may be short, or empty, and still have a next page."""
        found: list[WaitSummary] = []
        searched = 0
        async for wait in self._open_waits(connection, user, self.after):
            if self._matches(wait, user):
                if len(found) == size:
                    return Page(found, listings.cursor_after(found[-1]))
                found.append(wait)
            searched += 1
            if searched == MAX_WAITS_SEARCHED:
                return Page(found, listings.cursor_after(wait))
        return Page(found)

    async def next_after(
        self, connection: AsyncConnection, user: User, current: WaitSummary
    ) -> WaitSummary | None:
        """Return the first later wait that needs this user, and failing that the oldest one."""
        for cursor in (listings.cursor_after(current), ""):
            async for wait in self._open_waits(connection, user, cursor):
                if wait.id == current.id or not self._matches(wait, user):
                    continue
                if not user.is_approver:  # A viewer decides nothing, and reads them all.
                    return wait
                if is_for(user, wait) and not _is_in_hand(
                    wait, user, await sent_decisions.on_waits(connection, [wait.id])
                ):
                    return wait
        return None

    async def _open_waits(
        self, connection: AsyncConnection, user: User, after: str | None
    ) -> AsyncIterator[WaitSummary]:
        """Yield the open waits that pass the filters which the database can apply."""
        if not all(ID.fullmatch(name) for name in (self.tenant, self.agent) if name):
            return
        if self.tenant and not user.can_see(self.tenant):
            return
        while after is not None:
            page = await listings.waits(
                connection,
                [self.tenant] if self.tenant else user.tenants,
                topic=self.kind or None,
                agent=self.agent or None,
                after=after or None,
                limit=_WAITS_READ_AT_ONCE,
            )
            for wait in page.items:
                yield wait
            after = page.next_cursor

    def _matches(self, wait: WaitSummary, user: User) -> bool:
        if self.show == "mine" and not is_for(user, wait):
            return False
        if self.show == "voted" and not wait.votes:
            return False
        if self.show == "my-yes" and not wait.has_yes_of(user.name):
            return False
        words = _folded(self.q).split()
        text = _folded(_text_of(wait)) if words else ""
        return all(word in text for word in words)


def is_for(user: User, wait: WaitSummary) -> bool:
    """Return whether a wait still needs something that this user can give."""
    return (
        user.is_approver
        and wait.terms.may_decide(user.name)
        and not wait.has_yes_of(user.name)
        and not (kind_of(wait).only_asks_for_a_yes and wait.terms.is_requester(user.name))
    )


def _is_in_hand(wait: WaitSummary, user: User, sent: Sequence[SentDecision]) -> bool:
    """Return whether the decisions that no worker has taken yet leave nothing for this user."""
    senders = {each.sender for each in sent if each.fate == Fate.PENDING}
    return user.name in senders or len(senders) >= wait.missing


def _text_of(wait: WaitSummary) -> str:
    """Return all that a search looks in."""
    shown = (kind_of(wait).headline(wait), wait.tool, wait.arguments, wait.agent, wait.tenant)
    ids = (wait.id, wait.run_id, wait.child_run_id)
    people = (wait.requested_by, *wait.approvers, *wait.voters)
    comments = (vote.comment for vote in wait.votes)
    return "\n".join(as_text(each) for each in (*shown, *ids, *people, *comments) if each)


def _folded(text: str) -> str:
    """Return text with no case and no accents, so that "zoe" finds "Zoë"."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
