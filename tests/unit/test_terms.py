"""Who may say yes, and how many must: as it is declared, and as it is counted."""

import random
from enum import StrEnum

import pytest

from runkeel import Approval
from runkeel.core.terms import Terms
from runkeel.definitions.snapshots import snapshot_tool
from runkeel.definitions.tool import relies_on_names
from runkeel.errors import DefinitionError
from runkeel.store.redaction import redacted
from tests.support.agents import paying

# Each row is one person.
SPELLINGS = [["ann", "Ann", " ann "], ["josé", "jose\u0301"], ["b ob", "B  OB"], ["cem"]]


def test_the_missing_yeses_are_those_of_different_people_who_may_give_one():
    rng = random.Random(1)
    whose = {name: number for number, names in enumerate(SPELLINGS) for name in names}
    names = list(whose)
    for _ in range(1000):
        approvers, requester = rng.sample(names, rng.randrange(5)), rng.choice([None, *names])
        terms = Terms(quorum=rng.randint(1, 4), approvers=approvers, requested_by=requester)
        yeses = rng.choices(names, k=rng.randrange(6))

        people = {whose[name] for name in yeses if name in (approvers or names)}
        people.discard(whose.get(requester))
        assert terms.missing(yeses) == max(terms.quorum - len(people), 0)
        assert (terms.missing(terms.stand_ins("demo")) == 0) == terms.can_be_met


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        *(({"quorum": bad}, "from 1 to 100") for bad in (0, 101, True, 2.0, "2", None)),
        ({"quorum": 3, "approvers": ["ann", "Ann", "bob"]}, r"more people than approvers.*\(2\)"),
        ({"approvers": None}, "list of names, or a function"),
    ],
)
def test_bad_terms_are_refused_where_they_are_declared(options, cause):
    with pytest.raises(DefinitionError, match=cause):
        Approval(**options)


def test_an_enum_of_approvers_is_listed_and_not_called():
    pay = paying([], approval=Approval(approvers=StrEnum("Role", ["ann", "bob"])))
    assert snapshot_tool(pay).approval.approvers == ["ann", "bob"]


def test_a_quorum_changes_the_fingerprint_and_needs_proof_of_names():
    rules = [Approval(), Approval(quorum=2), Approval(quorum=len), Approval(approvers=len)]
    assert len({paying([], approval=rule).rule.fingerprint for rule in rules}) == len(rules)
    assert [relies_on_names(rule) for rule in rules] == [False, True, True, True]


def test_an_erased_vote_keeps_its_count_and_loses_its_comment():
    kept = {"approval_id": "a", "tool": "pay", "by": "ann", "missing": 1}
    event = {"type": "runkeel.approval.voted", "data": kept | {"comment": "for Dora"}}
    assert redacted(event)["data"] == kept
