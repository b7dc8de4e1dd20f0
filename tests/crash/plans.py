"""What a run is to do. The plan is the run's input, and the model follows it."""

import json
import random
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import cached_property

from tests.crash.agents import CAPPED, STEADY

NEED_APPROVAL = ("pay", "wire", "hurry")
ASKED_CENTS, EDITED_CENTS = 100, 10
# Many times what a mixed plan costs, so that only calls lost in a fault could use it up.
AMPLE_CAP = Decimal("0.2")
TOKEN = "chaos"  # The `reply_to` of the runs that stream.
_RUNS_OF_ONE_SESSION_ARE_WITHIN = 30
_PRIORITIES = (0, 0, 10, 0, 0, -10, 0)
_TOOL_WEIGHTS = {
    "look": 4,
    "charge": 4,
    "book": 4,
    "mail": 4,
    "ship": 1,
    "export": 2,
    "chase": 1,
    "checkout": 2,
    "fax": 1,
    "pay": 2,
    "wire": 1,
    "hurry": 1,
}


@dataclass
class Plan:
    """One run: the calls that its model makes, its limits, and how it is allowed to end."""

    id: str
    tenant: str = "default"
    session: str | None = None
    cap: Decimal | None = None
    delay: float = 0  # Of each reply.
    may_fail_as: tuple[str, ...] = ()
    uses_steady_provider: bool = False
    priority: int = 0
    batch: str | None = None
    streams: bool = False
    breaks_off: bool = False  # The connection breaks in the middle of its first streamed answer.
    on_busy: str | None = None
    late_by: float = 0  # Seconds from its first sending to its `not_before`.
    steps: list = field(default_factory=list)
    calls: list = field(default_factory=list)  # As (tool, ref), those of children included.
    wishes: dict = field(default_factory=dict)  # What the approver does, by ref.

    @cached_property
    def not_before(self):
        return datetime.now(UTC) + timedelta(seconds=self.late_by) if self.late_by else None

    def then(self, *calls):
        """Add a reply with these calls. A plain name stands for `call(name)`."""
        self.steps.append([self.call(each) if isinstance(each, str) else each for each in calls])
        return self

    def call(self, tool, *, ref=None, wish="approve", **arguments):
        """Return a call for `then`. `ref` names its effect, and `wish` guides its approver."""
        ref = ref or f"{self.id}/{len(self.calls)}"
        self.calls.append((tool, ref))
        if tool in NEED_APPROVAL:
            self.wishes[ref], arguments["cents"] = wish, ASKED_CENTS
        return [tool, {"ref": ref, **arguments}]

    def child(self, *calls):
        """Return a call to an agent that makes these calls, one in each reply."""
        script = self._script(f"{self.id}/child{len(self.calls)}", [[each] for each in calls])
        return [self._agent("helper"), {"task": json.dumps(script)}]

    def request(self, log):
        """Return the body of the `run` command. The tools write to the file `log`."""
        return {
            "run_id": self.id,
            "tenant": self.tenant,
            "agent": self._agent("clerk"),
            "input": self._script(self.id, self.steps),
            "context": {"run": self.id, "log": str(log)},
            "session_id": self.session,
            "on_busy": self.on_busy,
            "not_before": self.not_before and self.not_before.isoformat(),
            "batch": self.batch,
            "priority": self.priority,
            "limits": {"max_cost_usd": str(self.cap)} if self.cap else None,
            "stream": self.streams or None,
            "reply_to": TOKEN if self.streams else None,
        }

    def _agent(self, name):
        return f"{STEADY}{name}" if self.uses_steady_provider else name

    def _script(self, name, steps):
        script = {"name": name, "run": self.id, "delay": self.delay, "steps": steps}
        return script | {"breaks_off": True} if self.breaks_off else script


def spender(name, rng, tenant="default", *, uses_steady_provider=False):
    """Return a plan that wants more than its cap. Half of them share the cap with two children."""
    cap = Decimal(rng.randrange(10, 30)) / 1000
    plan = Plan(name, tenant, cap=cap, delay=rng.uniform(0.02, 0.15))
    plan.uses_steady_provider = uses_steady_provider
    plan.may_fail_as = ("max_cost", "tenant_budget") if tenant != "default" else ("max_cost",)
    if rng.random() < 0.5:
        first = plan.child(*(plan.call("look") for _ in range(5)))
        second = plan.child(*(plan.call("look") for _ in range(5)))
        plan.then(first, second)
    for _ in range(14):
        plan.then("look")
    return plan


def mixture(count, seed, *, has_steady_provider=False):
    """Return plans of every sort. One in ten is of a tenant that cannot afford them all.

    If there is a steady provider, half of them call it.
    """
    rng = random.Random(seed)
    capped_tenant = f"{CAPPED}{Decimal(count) * Decimal('0.0004')}"
    return [_any_plan(number, rng, capped_tenant, has_steady_provider) for number in range(count)]


def _any_plan(number, rng, capped_tenant, has_steady_provider):
    name, sort = f"run-{number}", rng.random()
    is_steady = has_steady_provider and number % 2 == 1
    if sort < 0.03:
        return spender(name, rng, uses_steady_provider=is_steady)
    plan = Plan(name, delay=rng.uniform(0.02, 0.15), uses_steady_provider=is_steady)
    plan.priority = _PRIORITIES[number % len(_PRIORITIES)]
    if sort < 0.13:
        plan.tenant = capped_tenant
        plan.may_fail_as = ("tenant_budget",)
    elif sort < 0.23:
        session = number // _RUNS_OF_ONE_SESSION_ARE_WITHIN
        plan.session = f"session-{session}"
        plan.on_busy = "interrupt" if number % 2 else None
        plan.late_by = 1 if number % 3 == 0 else 0
        # A session belongs to one agent.
        plan.uses_steady_provider = has_steady_provider and session % 2 == 1
    elif sort < 0.33:
        plan.cap = AMPLE_CAP

    for _ in range(rng.choice([1, 1, 2])):
        if rng.random() < 0.07:
            plan.then(plan.child(_any_call(plan, number, rng), _any_call(plan, number, rng)))
        else:
            count = rng.choice([1, 1, 2, 3])
            plan.then(*(_any_call(plan, number, rng) for _ in range(count)))
    plan.batch = f"batch-{number % 3}" if number % 3 else None
    plan.streams = number % 5 == 1
    plan.breaks_off = number % 50 == 11
    if number % 25 == 7 and not plan.session:
        _end_with_a_fatal(plan, in_a_child=number % 2 == 0)
    return plan


def _end_with_a_fatal(plan, *, in_a_child):
    """Add a reply whose first call raises `Fatal`, so that its second must never run."""
    fatal = plan.call("give_in", seconds=0.2)
    plan.then(plan.child(fatal) if in_a_child else fatal, plan.call("mail", ref=f"{plan.id}/never"))
    plan.may_fail_as += ("tool_failed",)


def _any_call(plan, number, rng):
    [tool] = rng.choices(list(_TOOL_WEIGHTS), list(_TOOL_WEIGHTS.values()))
    if tool == "checkout":  # Neighbours compete for one order.
        return plan.call(tool, ref=f"{plan.tenant}/order-{number // 20}", seconds=0.1)
    if tool == "hurry":
        wish = rng.choice(["approve", "ignore", "dither"])
    else:
        wish = rng.choice(["approve", "approve", "reject", "edit", "disagree"])
    return plan.call(tool, wish=wish, seconds=round(rng.uniform(0, 0.3), 3))
