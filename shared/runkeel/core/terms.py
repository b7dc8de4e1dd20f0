"""The terms of a wait: who may say yes, and how many different people must."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from runkeel.core.jsontext import Json

MAX_QUORUM = 100


def person(name: str) -> str:
    """Return what all spellings of one name share, so that "Ann" cannot second "ann "."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def is_among(name: str, names: Iterable[str]) -> bool:
    """Return whether a person is one of these, however each is spelt."""
    return person(name) in map(person, names)


def different_people(names: Iterable[str]) -> list[str]:
    """Return the first spelling of each person, in order."""
    first_spellings: dict[str, str] = {}
    for name in names:
        first_spellings.setdefault(person(name), name)
    return list(first_spellings.values())


@dataclass(frozen=True, kw_only=True)
class Terms:
    """Whose yeses let a call run. By default, that of any one person.

    Every doubt about a name counts against the call: an approver has to be spelt exactly, while
    any spelling of the requester or of an earlier voter is taken for that person.
    """

    quorum: int = 1
    approvers: Sequence[str] = ()  # Empty if anyone may decide.
    requested_by: str | None = None

    @classmethod
    def in_fields(cls, fields: Json) -> Self:
        """Return the terms in a wait's stored details, or in the event that opened it."""
        return cls(
            quorum=fields.get("quorum", 1),
            approvers=fields.get("approvers") or [],
            requested_by=fields.get("requested_by"),
        )

    def may_decide(self, name: str | None) -> bool:
        """Return whether a person has any say. A requester who has can refuse, but not agree."""
        return not self.approvers or name in self.approvers

    def is_requester(self, name: str) -> bool:
        return self.requested_by is not None and person(name) == person(self.requested_by)

    def may_say_yes(self, name: str) -> bool:
        return self.may_decide(name) and not self.is_requester(name)

    def yet_to_vote(self, yeses: Sequence[str] = ()) -> list[str]:
        """Return the named approvers whose yes would still count."""
        have_voted = set(map(person, yeses))
        return [
            name
            for name in different_people(self.approvers)
            if not self.is_requester(name) and person(name) not in have_voted
        ]

    @property
    def can_be_met(self) -> bool:
        return not self.approvers or len(self.yet_to_vote()) >= self.quorum

    def missing(self, yeses: Iterable[str]) -> int:
        """Return how many more people have to say yes, after these."""
        counted = different_people(name for name in yeses if self.may_say_yes(name))
        return max(self.quorum - len(counted), 0)

    def stand_ins(self, name: str, yeses: Sequence[str] = ()) -> list[str]:
        """Return people whose yeses would meet the terms, for a demo or a trial that has nobody.

        Where anyone may decide they are made up from `name`, as "demo", "demo 2" and so on.
        """
        if self.approvers:
            return self.yet_to_vote(yeses)[: self.missing(yeses)]
        made_up = [name, *(f"{name} {number}" for number in range(2, self.quorum + 2))]
        free = [each for each in made_up if self.may_say_yes(each) and not is_among(each, yeses)]
        return free[: self.missing(yeses)]

    def __str__(self) -> str:
        """Say who has to agree, as in "ann or bob" or "2 of ann, bob, cem"."""
        names = self.yet_to_vote()
        if self.quorum == 1:
            return " or ".join(names) or "anyone"
        return f"{self.quorum} of {', '.join(names)}" if names else f"{self.quorum} people"
