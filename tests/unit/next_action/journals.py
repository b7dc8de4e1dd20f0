"""The journals and rules from which the tables beside this file are written.

Those tables are the specification of `next_action`. Each row is a sentence, a journal, the action
in words, and any rules that differ from `RULES`. The entries of a journal are a second apart unless
they say when they were written.
"""

from copy import deepcopy
from dataclasses import replace

import pytest

from runkeel.core import actions
from runkeel.core.entries import (
    ChildStarted,
    ContentChecked,
    ModelCallFailed,
    ModelCallReserved,
    ModelReplied,
    RunEnded,
    RunRequested,
    RunStarted,
    RunStopping,
    RunWaiting,
    TimePassed,
    ToolAttemptFailed,
    ToolFinished,
    ToolStarted,
    ToolValidated,
    WaitOpened,
    WaitSettled,
)
from runkeel.core.limits import Limits
from runkeel.core.next_action import next_action
from runkeel.core.request import RunRequest, ToolCallSpec
from runkeel.core.rules import ModelRule, Rules, ToolRule
from runkeel.core.run import fold
from runkeel.core.times import SECOND
from runkeel.core.waits import ApprovalWait, UnknownOutcomeWait

TOOLS = {
    "look": ToolRule("read", "v1", needs_validation=False),
    "pay": ToolRule("write", "v1"),
    "guarded_pay": ToolRule("write", "v1", has_guards=True),
    "traceable_pay": ToolRule("write", "v1", reconciles=True),
    "upsert": ToolRule("idempotent", "v1"),
    "book": ToolRule("transactional", "v1"),
    "helper": ToolRule("local", "v1", needs_validation=False, delegates=True),
}
RULES = Rules(tools=TOOLS, models=(ModelRule("main", retries=1),))
WITH_FALLBACK = {"models": (ModelRule("main", retries=1), ModelRule("spare"))}
AFTER_A_DEPLOY = {"tools": {name: replace(rule, fingerprint="v2") for name, rule in TOOLS.items()}}
REQUEST = RunRequest(tenant="shop", run_id="r", agent="clerk", input="Hello")
CANCEL = RunStopping(code="cancelled", message="")


def second(number):
    return int(number * SECOND)


def limits(**values):
    return {"limits": Limits(**values)}


def requested(*, awaits_turn=False, **fields):
    return RunRequested(request=replace(REQUEST, **fields), awaits_turn=awaits_turn)


def started(**fields):
    return [requested(**fields), RunStarted(definition="d")]


def reply(*tools, lowered_by=None, **fields):
    """A model call and its reply, which calls these tools or else answers."""
    calls = [
        ToolCallSpec(f"id{number}", tool, "{}", TOOLS[tool].effect if tool in TOOLS else None)
        for number, tool in enumerate(tools)
    ]
    reserved = ModelCallReserved(
        model="main", input_tokens=9, output_tokens=9, lowered_by=lowered_by
    )
    return [reserved, ModelReplied(model="main", text="Hi", calls=calls or None, **fields)]


def failure(reason, **fields):
    return [reply()[0], ModelCallFailed(model="main", reason=reason, **fields)]


def validated(call="1.1", **fields):
    return ToolValidated(call_id=call, arguments={}, fingerprint="v1", **fields)


def finished(call="1.1", content="ok"):
    return ToolFinished(call_id=call, outcome="done", content=content)


def attempt_failed(reason, **fields):
    return ToolAttemptFailed(call_id="1.1", reason=reason, **fields)


def begun(tool):
    """A run whose only call has committed that its first attempt begins."""
    began = ToolStarted(call_id="1.1", effect=TOOLS[tool].effect)
    return [*started(), *reply(tool), validated(), began]


def approval_asked(call="1.1"):
    wait = ApprovalWait(tool="pay", arguments={}, summary="Pay", approvers=[])
    return [validated(call, gated=True), wait.opened(call, "w", expires_at=second(100))]


def outcome_asked():
    return UnknownOutcomeWait(tool="pay", arguments={}, reason="", approvers=[]).opened("1.1", "w")


def settled(verdict):
    return WaitSettled(call_id="1.1", wait_id="w", verdict=verdict)


def child(call="1.1"):
    return ChildStarted(call_id=call, request=replace(REQUEST, run_id=call))


def time_is(number):
    return TimePassed(at=second(number))


def run_of(journal):
    entries, now = deepcopy(journal), 0
    for entry in entries:
        now = entry.at = entry.at or now + SECOND
    return fold(entries)


def in_words(action):
    match action:
        case actions.Note():
            return "note " + ", ".join(map(entry_in_words, action.entries))
        case actions.Commit():
            return "commit " + ", ".join(map(entry_in_words, action.entries))
        case actions.Sleep():
            return f"sleep until {action.until / SECOND:g}"
        case actions.CallModel(summarise_before=None):
            return "call the model"
        case actions.CallModel():
            return f"summarise before {action.summarise_before}"
        case actions.CheckContent():
            return f"check the {action.stage}"
        case actions.RunReads():
            return "read " + " and ".join(call.id for call in action.calls)
        case actions.ValidateCall():
            return f"validate {action.call.id}"
        case actions.AskGuards():
            return f"ask the guards of {action.call.id}"
        case actions.RecordLateEffect():
            return "record the late effect"
        case actions.RunTool():
            return f"run {action.call.id}"
        case actions.Reconcile():
            return f"reconcile {action.call.id}"
        case actions.WriteInstructions():
            return "write the instructions"
        case actions.StartRun():
            return "start"
        case actions.OpenState():
            return "open the state"


def entry_in_words(entry):
    match entry:
        case RunStopping():
            return f"stop as {entry.code}"
        case RunEnded():
            return f"end as {entry.status}"
        case RunWaiting():
            until = "" if entry.until is None else f" until {entry.until / SECOND:g}"
            return f"wait for {entry.reason}{until}"
        case ModelCallFailed():
            return f"model call {entry.reason}, charged {entry.output_tokens} output tokens"
        case ContentChecked():
            return f"{entry.verdict} the answer"
        case ToolFinished():
            return f"{entry.call_id} is {entry.outcome}"
        case ToolAttemptFailed():
            return f"{entry.call_id} was {entry.reason}"
        case WaitOpened():
            return f"{entry.call_id} waits as {entry.topic}"
        case WaitSettled():
            return f"wait {entry.verdict}"
    return type(entry).__name__


def row(sentence, journal, expected, rules=None):
    return pytest.param(journal, expected, rules or {}, id=sentence)


def action_after(journal, other_rules):
    """Return the next action in words."""
    return in_words(next_action(run_of(journal), replace(RULES, **other_rules)))
