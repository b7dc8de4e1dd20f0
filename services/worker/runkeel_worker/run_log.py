"""A run's life in the log: names, ids, codes and counts, and no text that anyone wrote."""

import logging
from collections.abc import Sequence
from typing import Any

import structlog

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
    WaitOpened,
    WaitSettled,
)
from runkeel.core.money import dollars
from runkeel.core.run import Run
from runkeel.core.times import SECOND
from runkeel.engine.observer import Observed, Observer, StateBefore
from runkeel_worker.metrics import tool_name

_Line = tuple[str, dict[str, Any]]

# What happens at every step is for debugging, so a busy worker writes two lines a run.
_LEVELS: dict[type[Entry], int] = {
    **dict.fromkeys((ModelReplied, ToolFinished, ContentChecked, RunWaiting), logging.DEBUG),
    **dict.fromkeys((RunStarted, WaitOpened, WaitSettled, HandedOver, RunEnded), logging.INFO),
    **dict.fromkeys(
        (ModelCallFailed, ModelFellBack, ToolAttemptFailed, RunResumed, DecisionRefused),
        logging.WARNING,
    ),
}


class RunLog(Observer):
    def __init__(self) -> None:
        self._log = structlog.get_logger().bind()
        self._levels = {kind: at for kind, at in _LEVELS.items() if self._log.is_enabled_for(at)}

    def committed(self, run: Run, entries: Sequence[Observed]) -> None:
        for entry, before in entries:
            if (level := self._levels.get(type(entry))) and (line := _line(run, entry, before)):
                whose = {"tenant": run.tenant, "run": run.run_id, "agent": before.agent}
                if before.call:
                    whose |= {"call": before.call.id, "tool": tool_name(before.call)}
                self._log.log(level, line[0], **whose, step=_step(run, entry), **line[1])


def _step(run: Run, entry: Entry) -> int:
    # No reply follows a failed call in one commit: the next try is committed before it is made.
    return run.usage.steps + isinstance(entry, ModelCallFailed | ModelFellBack)


def _line(run: Run, entry: Entry, before: StateBefore) -> _Line | None:
    match entry:
        case RunStarted():
            return "run started", {"parent": run.parent["run_id"]} if run.parent else {}
        case RunEnded():
            return "run finished", _ending(run, entry)
        case RunResumed(reason="takeover"):
            return "run taken over", {}
        case RunWaiting():
            return "run waits", {"reason": entry.reason.partition(":")[0]}
        case HandedOver():
            return "run handed over", {"to": entry.agent}
        case ModelReplied():
            tokens = {"input_tokens": entry.input_tokens, "output_tokens": entry.output_tokens}
            return "model answered", {"model": entry.model, **tokens}
        case ModelCallFailed():
            return "model call failed", {"model": entry.model, "reason": entry.reason}
        case ModelFellBack():
            return "falling back to the next model", {}
        case ContentChecked():
            return f"{entry.stage} checked", {"verdict": entry.verdict}
        case ToolFinished():
            return "tool call ended", {"outcome": entry.outcome, "seconds": entry.seconds}
        case ToolAttemptFailed():
            return "tool attempt failed", {"reason": entry.reason}
        case WaitOpened():
            return "a person is asked", {"topic": entry.topic, "id": entry.wait}
        case WaitSettled():
            return "wait settled", {"id": entry.wait, "verdict": entry.verdict}
        case DecisionRefused():
            return "a command was rejected", {"command": entry.command, "code": entry.code}
    return None


def _ending(run: Run, entry: RunEnded) -> dict[str, Any]:
    return {
        "status": entry.status,
        "code": run.stop.code if run.stop else None,
        "cost_usd": None if run.usage.cost is None else dollars(run.usage.cost),
        "seconds": round((entry.at - run.requested_at) / SECOND, 3),
    }
