"""A run's life in the log: names, ids, codes and counts, and no text that anyone wrote."""

import logging
from collections.abc import Sequence
from typing import Any

import structlog

from runkeel.core import entries as e
from runkeel.core.money import dollars
from runkeel.core.run import Run
from runkeel.engine.observer import Before, Observed, Observer
from runkeel_worker.metrics import tool_name

_Line = tuple[str, dict[str, Any]]

# What happens at every step is for debugging, so a busy worker writes two lines a run.
_LEVELS: dict[type[e.Entry], int] = {
    **dict.fromkeys((e.Replied, e.Resulted, e.Checked, e.Parked), logging.DEBUG),
    **dict.fromkeys((e.Started, e.Asked, e.Settled, e.HandedOver, e.Finished), logging.INFO),
    **dict.fromkeys((e.ModelFailed, e.FellBack, e.Stumbled, e.Resumed, e.Refused), logging.WARNING),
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


def _step(run: Run, entry: e.Entry) -> int:
    # No reply follows a failed call in one commit: the next try is committed before it is made.
    return run.usage.steps + isinstance(entry, e.ModelFailed | e.FellBack)


def _line(run: Run, entry: e.Entry, before: Before) -> _Line | None:
    match entry:
        case e.Started():
            return "run started", {"parent": run.parent["run_id"]} if run.parent else {}
        case e.Finished():
            return "run finished", _ending(run, entry)
        case e.Resumed(reason="takeover"):
            return "run taken over", {}
        case e.Parked():
            return "run waits", {"reason": entry.reason.partition(":")[0]}
        case e.HandedOver():
            return "run handed over", {"to": entry.agent}
        case e.Replied():
            tokens = {"input_tokens": entry.input_tokens, "output_tokens": entry.output_tokens}
            return "model answered", {"model": entry.model, **tokens}
        case e.ModelFailed():
            return "model call failed", {"model": entry.model, "reason": entry.reason}
        case e.FellBack():
            return "falling back to the next model", {}
        case e.Checked():
            return f"{entry.stage} checked", {"verdict": entry.verdict}
        case e.Resulted():
            return "tool call ended", {"outcome": entry.outcome, "seconds": entry.seconds}
        case e.Stumbled():
            return "tool attempt failed", {"reason": entry.reason}
        case e.Asked():
            return "a person is asked", {"topic": entry.topic, "id": entry.wait}
        case e.Settled():
            return "wait settled", {"id": entry.wait, "verdict": entry.verdict}
        case e.Refused():
            return "a command was rejected", {"command": entry.command, "code": entry.code}
    return None


def _ending(run: Run, entry: e.Finished) -> dict[str, Any]:
    return {
        "status": entry.status,
        "code": run.stop.code if run.stop else None,
        "cost_usd": None if run.usage.cost is None else dollars(run.usage.cost),
        "seconds": round((entry.at - run.requested_at) / e.SECOND, 3),
    }
