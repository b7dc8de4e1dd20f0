"""What Hypothesis generates: agents, what the model will ask of them, and what goes wrong.

These are plain values. In each list of choices the plainest comes first, because Hypothesis
shrinks towards it, and a choice that is listed twice is drawn twice as often.
"""

import os
from dataclasses import dataclass, replace
from datetime import timedelta
from decimal import Decimal
from typing import Literal

from hypothesis import strategies as st

TOOLS = ("pay", "ship")
# A request names one of these. A deploy may remove the second.
DESK, ANNEX = "desk", "annex"
CHILD = "helper"  # The agent that both delegate to.
APPROVER, OUTSIDER = "ann", "eve"
# The second may have requested the run, and the third never has.
APPROVERS = (APPROVER, "bob", "cem")
EDITED_OPTIONS = {"address": {"floor": 2}}
LARGE = Decimal(500)  # A quorum may depend on whether a call's amount is above this.
_IS_SINCE_0_2 = os.environ.get("TEST_RELEASE") != "0.1.0"
# Both limits are on the total of a call's amount and those of the effects before it.
GATE_LIMIT = Decimal(1000)
LOST = 504  # The status of a model call that is billed, and whose reply never comes.
CHECK_LIMIT = Decimal(1200)
SLEEP = timedelta(days=1)
LATENESS = timedelta(minutes=90)  # How far ahead a late request's `not_before` is.

NO_VERSIONS = ((None, None),)

Fate = Literal[
    "works", "declined", "fatal", "busy", "busy for a while", "fails before", "fails after"
]


def one_of(*choices):
    return st.sampled_from(choices)


@st.composite
def mostly(draw, usual, other, *, to_one: int):
    """Draw from `usual` this many times for each time from `other`."""
    return draw(other if draw(one_of(*[False] * to_one, True)) else usual)


sometimes = one_of(False, False, True)
rarely = one_of(*[False] * 7, True)


@dataclass(frozen=True)
class Hooks:
    """The part of a tool that a deploy may change."""

    gate: Literal["never", "always", "over the limit"] = "never"
    approvers: Literal["anyone", "a list", "an iterator", "a function"] = "anyone"
    quorum: Literal["one", "two", "two if large", "two if small"] = "one"
    check: bool = False
    # Where `when` and `check` read the total so far: the target, `ctx.results` or `ctx.state`.
    total_from: Literal["ledger", "results", "state"] = "ledger"
    key: bool = False
    once: bool = False  # It is `available` only until the state says that it has been used.
    reconcile: Literal["none", "finds or not", "true or false", "certain"] = "none"


@dataclass(frozen=True)
class ToolDesign:
    """A tool. A `slow` one is a sync `write`, whose first attempt outlives its time-out."""

    name: str
    kind: Literal["write", "idempotent", "read", "slow"] = "write"
    hooks: Hooks = Hooks()
    limit: Literal["none", "one at a time", "two a second"] = "none"  # A slow tool ignores it.
    returns: Literal["a result", "Deferred", "Sleep"] = "a result"  # Likewise.


@dataclass(frozen=True)
class Design:
    """All that a worker is deployed with. Its agents, and their child, have the same tools."""

    tools: tuple[ToolDesign, ...]
    max_steps: int = 10
    max_cost_usd: str | None = None
    agents: tuple[str, ...] = (DESK, ANNEX)
    # Each is a version's name and its share. They differ only in their instructions.
    versions: tuple[tuple[str | None, float | None], ...] = NO_VERSIONS

    def tool(self, name: str) -> ToolDesign:
        return next(tool for tool in self.tools if tool.name == name)

    def with_hooks(self, name: str, hooks: Hooks) -> "Design":
        tools = (replace(tool, hooks=hooks) if tool.name == name else tool for tool in self.tools)
        return replace(self, tools=tuple(tools))


@dataclass(frozen=True)
class TenantDesign:
    """The limits of the tenant that a history has to itself."""

    budget_usd: str | None = None
    max_concurrency: int | None = None


@dataclass(frozen=True)
class Ask:
    """A call that the model will ask for. `amount` and `options` are JSON, as it spells them."""

    tool: str
    amount: str
    options: str | None = None
    shared_invoice: bool = False  # Other requests may name the same one.
    fates: tuple[Fate, ...] = ()  # Of its first attempts. Any later one works.


@dataclass(frozen=True)
class Plan:
    """The model's replies in one run, before its answer. A plan among the calls is a child's."""

    replies: tuple[tuple["Ask | Plan", ...], ...]
    refused_at: int | None = None  # The provider answers this step with an error, once.
    outage: tuple[int, ...] = ()  # The statuses with which the second step fails at first.


@dataclass(frozen=True)
class Request:
    """A `run` command."""

    plan: Plan
    agent: str = DESK
    in_session: bool = False
    on_busy: Literal["queue", "interrupt", "reject"] = "queue"
    is_late: bool = False
    is_forbidden: bool = False  # The guardrail blocks it, which only the first agent has.
    dry_run: bool = False
    stream: bool = False
    has_deadline: bool = False
    batch: str | None = None
    priority: int = 0
    requested_by: str | None = None
    max_cost_usd: str | None = None


@dataclass(frozen=True)
class Mishap:
    """Something that happens in the middle of the first model call or tool call after `skip`."""

    what: Literal[
        "crash", "cancel", "erase", "interrupt", "pause", "complete", "complete and crash"
    ]
    at: Literal["after the effect", "before the effect", "model call"]
    skip: int = 0


@dataclass(frozen=True)
class Answer:
    """What a person does about whichever approval or unknown outcome is put to them."""

    verdict: Literal["approve", "reject"] = "approve"
    by: str = APPROVER
    seconded: bool = True  # Where two people are needed, another then says yes to the same.
    edit: Literal["none", "lower", "raise", "options", "misspelt option"] = "none"
    if_nothing_happened: Literal["retry", "failed"] = "retry"


hooks = st.builds(
    Hooks,
    gate=one_of("never", "always", "over the limit", "over the limit"),
    approvers=one_of("anyone", "a list", "an iterator", *["a function"] * _IS_SINCE_0_2),
    quorum=one_of("one", "one", *["two", "two if large", "two if small"] * _IS_SINCE_0_2),
    check=sometimes,
    total_from=one_of("ledger", "results", "state"),
    key=st.booleans(),
    once=sometimes,
    reconcile=one_of("none", "none", "finds or not", "true or false", "certain"),
)
_kinds = one_of(*["write"] * 8, *["idempotent"] * 4, "read", "slow")
_limits = one_of(*["none"] * 9, "one at a time", "one at a time", "two a second")
_returns = one_of(*["a result"] * 5, "Deferred", "Deferred", "Sleep")
# A model call costs about 0.0025.
_cost_caps = one_of(*[None] * 6, "0.004", "0.007", "0.012")
_ROLLOUTS = (
    (("v1", None),),
    (("v2", None),),
    (("v1", None), ("v2", 0.5)),
    (("v2", None), ("v1", 0)),
    ((None, None), ("v2", 1)),
)
versions = one_of(NO_VERSIONS, *_ROLLOUTS * _IS_SINCE_0_2)
designs = st.builds(
    Design,
    tools=st.tuples(
        *(st.builds(ToolDesign, st.just(name), _kinds, hooks, _limits, _returns) for name in TOOLS)
    ),
    max_steps=one_of(10, 10, 10, 10, 2, 1),
    max_cost_usd=_cost_caps,
    versions=mostly(st.just(NO_VERSIONS), versions, to_one=1),
)
tenants = st.builds(
    TenantDesign,
    budget_usd=one_of(*[None] * 4, "0.01", "0.02"),
    max_concurrency=one_of(None, None, None, 1),
)

_asks = st.builds(
    Ask,
    tool=one_of(*TOOLS),
    amount=one_of(
        "700", '"700.00"', "700", '"700.00"', "400", "400", "700", "700.000000000000000001"
    ),
    options=one_of(None, None, "{}", '{"part": 5}', '{"address": {"city": "Oslo"}}'),
    shared_invoice=st.booleans(),
    fates=one_of(
        *[()] * 9,
        ("declined",),
        ("fatal",),
        ("fatal",),
        ("fails after", "fatal"),
        ("busy",),
        ("busy for a while",),
        ("fails before",),
        ("fails after",),
        ("fails after",),
        ("fails after", "busy"),
        ("fails before", "fails after"),
    ),
)


@st.composite
def _plans(draw, calls, *shapes):
    """Draw a plan whose replies have the numbers of calls in one of `shapes`."""
    replies = tuple(tuple(draw(calls) for _ in range(size)) for size in draw(one_of(*shapes)))
    refused_at = draw(one_of(*[None] * 8, 1, 1, 1, 0))
    outage = draw(one_of(*[()] * 12, (503, 503), (429,), (LOST,), (LOST, 429, LOST)))
    return Plan(replies, refused_at, outage)


_children = _plans(_asks, (1,), (2,))
_calls = mostly(_asks, _children, to_one=5)
second_messages = one_of("queue", *["interrupt", "interrupt", "reject"] * _IS_SINCE_0_2)
requests = st.builds(
    Request,
    plan=_plans(_calls, (1,), (2,), (1, 1), (3,)),
    agent=one_of(DESK, DESK, ANNEX),
    in_session=one_of(False, True, True),
    on_busy=mostly(st.just("queue"), second_messages, to_one=1),
    is_late=rarely,
    is_forbidden=rarely,
    dry_run=rarely,
    stream=st.booleans(),
    has_deadline=sometimes,
    batch=one_of(None, "night", "day"),
    priority=one_of(0, 0, 0, 50, -50),
    requested_by=one_of(None, *[APPROVERS[1]] * _IS_SINCE_0_2),
    max_cost_usd=_cost_caps,
)
_mishaps = st.builds(
    Mishap,
    what=one_of(
        "crash",
        "crash",
        "cancel",
        "erase",
        "complete",
        "complete and crash",
        *["interrupt", "pause"] * _IS_SINCE_0_2,
    ),
    at=one_of("after the effect", "before the effect", "model call"),
    skip=one_of(0, 0, 1),
)
mishaps = mostly(st.none(), _mishaps, to_one=3)
answers = st.builds(
    Answer,
    verdict=one_of(*["approve"] * 4, "reject"),
    by=one_of(*[APPROVER] * 3, APPROVERS[1], OUTSIDER),
    seconded=one_of(True, True, False),
    edit=one_of(*["none"] * 4, "lower", "raise", "options", "misspelt option"),
    if_nothing_happened=one_of("retry", "retry", "failed"),
)
# Which of several runs or waits a step is about, counting back from the latest.
picks = one_of(0, 0, 1, 2)
