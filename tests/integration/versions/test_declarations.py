"""What may be declared about versions, and how shares divide the runs."""

from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runkeel import Worker
from runkeel.core.versions import Rollout
from runkeel.errors import DefinitionError
from runkeel.testing import Harness
from tests.integration.versions.shop import refund, support


@pytest.mark.parametrize(
    ("version", "share", "cause"),
    [
        (2, None, "version must be text, such as 'v2', not 2"),
        ("", None, "a version is 1 to 64 letters"),
        ("a@b", None, "a version is 1 to 64 letters"),
        (None, 0.1, "share needs version="),
        ("v2", 10, "share must be a number from 0 to 1, not 10"),
        ("v2", True, "share must be a number from 0 to 1"),
        ("v2", float("nan"), "share must be a number from 0 to 1"),
    ],
)
def test_a_bad_version_or_share_is_refused_where_it_is_declared(version, share, cause):
    with pytest.raises(DefinitionError, match=cause):
        support(version, share)


@pytest.mark.parametrize(
    ("versions", "cause"),
    [
        ([("v1", None), ("v2", 0.6), ("v3", 0.5)], "add up to 1.1, which is more than 1"),
        ([("v1", None), ("v2", None)], r"more than one default version \(support@v1, support@v2\)"),
        ([("v1", 0.5), ("v2", 0.5)], "has no default version"),
        ([("v1", None), ("v1", 0.5)], "two agents are named 'support', and both have the version"),
        ([(None, None), (None, None)], "two agents are named 'support', and both have no version"),
    ],
)
def test_versions_that_do_not_fit_together_are_refused(versions, cause):
    with pytest.raises(DefinitionError, match=cause):
        Worker([support(*each) for each in versions])


def test_shares_may_add_up_to_exactly_one():
    Worker([support("v0"), support("a", 0.33), support("b", 0.56), support("c", 0.11)])


async def test_two_versions_cannot_give_one_tool_different_limits():
    old = support("v1", tools=[replace(refund, max_concurrency=1)])
    new = support("v2", 0.1, tools=[replace(refund, max_concurrency=2)])
    with pytest.raises(DefinitionError, match="'support@v1' and 'support@v2' give the tool"):
        await Harness([old, new], None).__aenter__()


def test_each_version_gets_its_share():
    rollout = Rollout("support", "v1", {"v2": 0.1, "v3": 0.3, "v0": 0})
    drawn = Counter(rollout.draw("acme", f"run-{number}") for number in range(4000))
    assert drawn == pytest.approx({"v1": 2400, "v2": 400, "v3": 1200}, abs=80)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text(max_size=20), st.lists(st.floats(0, 1), min_size=2, max_size=2).map(sorted))
def test_raising_a_share_takes_no_run_away_from_its_version(key, shares):
    before, after = (Rollout("support", "v1", {"v2": share}).draw("acme", key) for share in shares)
    assert (before, after) != ("v2", "v1")
