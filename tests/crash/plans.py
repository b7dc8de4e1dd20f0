"""What a run is to do. The plan is the run's input, and the model follows it."""

import json
import random
from dataclasses import dataclass, field
from decimal import Decimal

from tests.crash.agents import CAPPED

NEED_APPROVAL = ("pay", "hurry")
ASKED_CENTS, EDITED_CENTS = 100, 10


@dataclass
class Plan:
    """One run: the calls that its model makes, its limits, and how it is allowed to end."""

    id: str
    tenant: str = "default"
    session: str | None = None
    cap: Decimal | None = None
    delay: float = 0  # Of each reply.
    may_fail_as: tuple[str, ...] = ()
    steps: list = field(default_factory=list)
    calls: list = field(default_factory=list)  # As (tool, ref), those of children included.
    wishes: dict = field(default_factory=dict)  # What the approver does, by ref.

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
        return ["helper", {"task": json.dumps(script)}]

    def request(self, log):
        """Return the body of the `run` command. The tools write to the file `log`."""
        return {
            "run_id": self.id,
            "tenant": self.tenant,
            "agent": "clerk",
            "input": self._script(self.id, self.steps),
            "context": {"run": self.id, "log": str(log)},
            "session_id": self.session,
            "limits": {"max_cost_usd": str(self.cap)} if self.cap else None,
        }

    def _script(self, name, steps):
        return {"name": name, "run": self.id, "delay": self.delay, "steps": steps}


def spender(name, rng, tenant="default"):
    """Return a plan that wants more than its cap. Half of them share the cap with two children."""
    cap = Decimal(rng.randrange(10, 30)) / 1000
    plan = Plan(name, tenant, cap=cap, delay=rng.uniform(0.02, 0.15))
    plan.may_fail_as = ("max_cost", "tenant_budget") if tenant != "default" else ("max_cost",)
    if rng.random() < 0.5:
        plan.then(*(plan.child(*(plan.call("look") for _ in range(5))) for _ in range(2)))
    for _ in range(14):
        plan.then("look")
    return plan


def mixture(count, seed):
    """Return plans of every sort. One in ten is of a tenant that cannot afford them all."""
    rng = random.Random(seed)
    capped = f"{CAPPED}{Decimal(count) * Decimal('0.0004')}"
    return [_mixed(number, rng, capped) for number in range(count)]


def _mixed(number, rng, capped):
    name, kind = f"run-{number}", rng.random()
    if kind < 0.03:
        return spender(name, rng)
    plan = Plan(name, delay=rng.uniform(0.02, 0.15))
    if kind < 0.13:
        plan.tenant, plan.may_fail_as = capped, ("tenant_budget",)
    elif kind < 0.23:
        plan.session = f"session-{number // 30}"

    def any_call():
        tool = rng.choices(
            ["look", "charge", "book", "mail", "ship", "checkout", "pay", "hurry"],
            [4, 4, 4, 4, 1, 2, 2, 1],
        )[0]
        if tool == "checkout":  # Neighbours compete for one order.
            return plan.call(tool, ref=f"{plan.tenant}/order-{number // 20}", seconds=0.1)
        wishes = ["approve", "approve", "reject", "edit", "disagree"]
        wish = rng.choice(["approve", "ignore", "dither"] if tool == "hurry" else wishes)
        return plan.call(tool, wish=wish, seconds=round(rng.uniform(0, 0.3), 3))

    for _ in range(rng.choice([1, 1, 2])):
        if rng.random() < 0.07:
            plan.then(plan.child(any_call(), any_call()))
        else:
            plan.then(*(any_call() for _ in range(rng.choice([1, 1, 2, 3]))))
    return plan
