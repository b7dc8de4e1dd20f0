"""What a journal entry means to a replay."""

import json
from dataclasses import dataclass, field
from typing import Any

from runkeel.core import entries as e
from runkeel.core.run import Run

# Facts that no agent's code decides.
_GIVEN = (
    *(e.Requested, e.Retried, e.Started, e.TurnCame, e.Resumed, e.Woke, e.Parked, e.Cleared),
    *(e.Charged, e.Settled, e.Refused, e.Reconciled, e.Returned, e.StateOpened, e.FellBack),
)
_IMPOSED = ("cancelled", "too_many_crashes", "tenant_budget", "unknown_tenant", "unknown_agent")
_CLOSED = ("skipped", "interrupted", "unknown", "expired")
_GO_ON = ("approve", "retry", "withdrawn")  # Verdicts that bring no result with them.


@dataclass(frozen=True)
class Deed:
    what: str
    detail: str = field(default="", compare=False)  # Wording, which may change freely.

    def __str__(self) -> str:
        return f"{self.what}: {self.detail[:500]}" if self.detail else self.what


def is_from_outside(run: Run, entry: e.Entry, previous: e.Entry | None) -> bool:
    if isinstance(entry, e.Resulted | e.Stumbled):
        call = run.open_calls[entry.call]
        by_key = call.key is not None and getattr(entry, "outcome", "") in ("reused", "invalid")
        settled = (
            isinstance(previous, e.Settled | e.Reconciled)
            and previous.call == entry.call
            and (isinstance(previous, e.Reconciled) or previous.verdict not in _GO_ON)
        )
        return call.in_flight or call.child is not None or by_key or settled
    return isinstance(entry, _GIVEN) or (isinstance(entry, e.Stopped) and entry.code in _IMPOSED)


def is_bookkeeping(entry: e.Entry) -> bool:
    """An entry that only one side may have, as after a new check that passes."""
    passed = isinstance(entry, e.Checked) and entry.verdict == "pass"
    return passed or isinstance(entry, e.Vetted | e.Reported | e.StateOpened | e.Cleared)


def deed(run: Run, entry: e.Entry) -> Deed:
    """`run` is the state just before the entry."""
    match entry:
        case e.Reserved():
            return Deed("calls the model" + (" for a summary" if entry.summarises else ""))
        case e.FellBack():
            return Deed("falls back to the next model")
        case e.Checked(verdict="pass"):
            typed = "" if entry.output is None else f" as {_json(entry.output)}"
            return Deed(f"accepts the {entry.stage}{typed}")
        case e.Checked(verdict="repair"):
            return Deed("sends the answer back", entry.message)
        case e.Checked() | e.Stopped():
            return Deed(f"stops as {entry.code}", entry.message)
        case e.Finished():
            return Deed(f"ends as {entry.status}")
        case e.Planned():
            return Deed(f"has the plan {_json(entry.items)}")
        case e.HandedOver():
            return Deed(f"hands over to {entry.agent}")
        case e.Parked():
            return Deed(f"waits ({entry.reason})")
    return _deed_of_call(run, entry) if hasattr(entry, "call") else Deed(entry.kind)


def _deed_of_call(run: Run, entry: Any) -> Deed:
    call = run.open_calls[entry.call]
    named = f"{call.tool} (call {call.id})"
    match entry:
        case e.Vetted():
            key = f" and the business key {entry.key[:8]}" if entry.key else ""
            return Deed(f"prepares {named} with {_json(entry.arguments)}{key}")
        case e.Asked(topic="approval"):
            of = " or ".join(sorted(entry.details["approvers"])) or "anyone"
            return Deed(f"asks {of} to approve {named}")
        case e.Asked(topic="question"):
            return Deed(f"asks the question of {named}")
        case e.Asked():
            return Deed(f"asks what became of {named}")
        case e.Began():
            return Deed(f"{'tries again' if call.stumble else 'runs'} {named} as {entry.effect}")
        case e.Resulted(outcome="invalid"):
            return Deed(f"refuses {named}", entry.content)
        case e.Resulted() if entry.outcome in _CLOSED or call.stumble:
            return Deed(f"closes {named} as {entry.outcome}", entry.content)
        case e.Resulted() if call.effect == "local" and entry.state:
            return Deed(f"runs {named}, which sets {_json(entry.state)}")
        case e.Resulted() | e.Stumbled():
            return Deed(f"runs {named}")
        case e.Spawned():
            return Deed(f"delegates {named}")
    return Deed(f"has {entry.kind} {named}")


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)
