"""A run's life in the log: names, ids, codes and counts, and no text that anyone wrote."""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

from runkeel.core.entries import (
    ContentChecked,
    DecisionRefused,
    Entry,
    HandedOver,
    ModelCallFailed,
    ModelFellBack,
    ModelReplied,
    RunEnded,
    RunResumed,
    RunStarted,
    RunWaiting,
    ToolAttemptFailed,
    ToolFinished,
    VersionMoved,
    VoteCast,
    WaitOpened,
    WaitSettled,
)
from runkeel.core.money import dollars
from runkeel.core.run import Run
from runkeel.core.times import SECOND
from runkeel.core.waits import WAIT_TYPES
from runkeel.engine.observer import Observed, Observer, StateBefore
from runkeel.logs import log
from runkeel.worker.metrics import tool_name


class _Line(NamedTuple):
    """What is logged for one entry."""

    message: str
    fields: dict[str, Any]


# What happens at every step is for debugging, so a busy worker writes two lines a run.
_LEVELS: dict[type[Entry], int] = {
    **dict.fromkeys((ModelReplied, ToolFinished, ContentChecked, RunWaiting), logging.DEBUG),
    **dict.fromkeys(
        (RunStarted, WaitOpened, VoteCast, WaitSettled, HandedOver, RunEnded), logging.INFO
    ),
    **dict.fromkeys(
        (
            ModelCallFailed,
            ModelFellBack,
            ToolAttemptFailed,
            RunResumed,
            DecisionRefused,
            VersionMoved,
        ),
        logging.WARNING,
    ),
}


class RunLog(Observer):
    """The observer that writes a line in the log for the entries that matter to an operator."""

    def __init__(self) -> None:
        self._log = log.bind()
        self._levels = {kind: at for kind, at in _LEVELS.items() if self._log.is_enabled_for(at)}

    def committed(self, run: Run, entries: Sequence[Observed]) -> None:
        for entry, before in entries:
            if (level := self._levels.get(type(entry))) and (line := _line(run, entry, before)):
                whose = {"tenant": run.tenant, "run": run.run_id, "agent": before.agent}
                if before.version:
                    whose["agent_version"] = before.version
                if before.call:
                    whose |= {"call": before.call.id, "tool": tool_name(before.call)}
                self._log.log(level, line.message, **whose, step=_step(run, entry), **line.fields)


def _step(run: Run, entry: Entry) -> int:
    # No reply follows a failed call in one commit: the next try is committed before it is made.
    return run.usage.steps + isinstance(entry, ModelCallFailed | ModelFellBack)


def _line(run: Run, entry: Entry, before: StateBefore) -> _Line | None:
    match entry:
        case RunStarted():
            return _Line("run started", {"parent": run.parent.run_id} if run.parent else {})
        case RunEnded():
            return _Line("run finished", _ending(run, entry))
        case RunResumed(reason="takeover"):
            return _Line("run taken over", {})
        case RunWaiting():
            return _Line("run waits", {"reason": entry.reason.partition(":")[0]})
        case HandedOver():
            return _Line("run handed over", {"to": entry.agent})
        case VersionMoved():
            return _Line("run moved, as no worker serves its version", {"to": entry.agent_version})
        case ModelReplied():
            tokens = {"input_tokens": entry.input_tokens, "output_tokens": entry.output_tokens}
            return _Line("model answered", {"model": entry.model, **tokens})
        case ModelCallFailed():
            return _Line("model call failed", {"model": entry.model, "reason": entry.reason})
        case ModelFellBack():
            return _Line("falling back to the next model", {})
        case ContentChecked():
            return _Line(f"{entry.stage} checked", {"verdict": entry.verdict})
        case ToolFinished():
            return _Line("tool call ended", {"outcome": entry.outcome, "seconds": entry.seconds})
        case ToolAttemptFailed():
            return _Line("tool attempt failed", {"reason": entry.reason})
        case WaitOpened() if not WAIT_TYPES[entry.topic].is_for_a_person():
            return _Line("a call waits", {"topic": entry.topic, "id": entry.wait_id})
        case WaitOpened():
            return _Line("a person is asked", {"topic": entry.topic, "id": entry.wait_id})
        case VoteCast():
            return _Line("a yes was counted", {"id": entry.wait_id, "missing": entry.missing})
        case WaitSettled():
            return _Line("wait settled", {"id": entry.wait_id, "verdict": entry.verdict})
        case DecisionRefused():
            return _Line("a command was rejected", {"command": entry.command, "code": entry.code})
    return None


def _ending(run: Run, entry: RunEnded) -> dict[str, Any]:
    return {
        "status": entry.status,
        "code": run.ending.stop.code if run.ending.stop else None,
        "cost_usd": None if run.usage.cost is None else dollars(run.usage.cost),
        "seconds": round((entry.at - run.times.requested_at) / SECOND, 3),
    }
