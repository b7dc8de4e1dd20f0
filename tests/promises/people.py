"""The people around a worker: callers, approvers and an operator who tells the truth."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import TypeVar

import runkeel
from runkeel.client.options import RunOptions
from tests.promises import ticks
from tests.promises.designs import (
    ANNEX,
    APPROVER,
    APPROVERS,
    DESK,
    EDITED_OPTIONS,
    LATENESS,
    SLEEP,
    TOOLS,
    Answer,
    Mishap,
    Plan,
    Request,
)
from tests.promises.history import History
from tests.promises.later_rules import open_deferrals, postponed_runs
from tests.promises.pause_rules import pauses_in_force
from tests.promises.records import Interrupted, JobStarted, Json, Rescheduled, Tried, job_of
from tests.promises.stage import Stage
from tests.promises.turn_rules import runs_before_their_time

T = TypeVar("T")
_EDITS = {
    "lower": {"amount": "100"},
    "raise": {"amount": "1300"},
    "options": {"options": EDITED_OPTIONS},
    "misspelt option": {"options": {"address": {"flor": 2}}},
}
_MAX_ANSWERS_AT_THE_END = 60
_HAS_PRIORITY = "priority" in RunOptions.__annotations__  # Release 0.1.0 has none.


class People:
    """The steps of a history. One with nothing to act on does nothing."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._is_scheduled = self._is_paused = False

    @property
    def _history(self) -> History:
        return History(self._stage.world.log)

    async def play(self, step, mishap: Mishap | None = None) -> None:
        """Take a step, and let the worker go as far as it can. A mishap may hit it on the way."""
        stage, world = self._stage, self._stage.world
        world.arm(mishap)
        records_before = len(world.log)
        await step
        if len(world.log) == records_before:
            return
        await stage.rest()
        if not world.held.done():
            return
        job = world.held.result()
        if "complete" in mishap.what and mishap.at == "after the effect":
            await self.complete(0)
        if "crash" in mishap.what:
            await stage.deploy(stage.design)
        elif mishap.what == "interrupt":
            await self.request(Request(Plan(()), in_session=True, on_busy="interrupt"))
        elif mishap.what == "pause":
            await self.pause(None)
        elif mishap.what != "complete":
            run = [run for run in self._history.runs if job_of(run) == job][-1]
            await stage.send(mishap.what, run_id=run)
        world.release()
        world.arm(None)
        await stage.rest()

    async def request(self, request: Request) -> None:
        job = f"job{len(self._history.sent('run')) + 1}"
        fields = {
            "run_id": job,
            "agent": request.agent,
            "input": self._stage.world.provider.learn(job, request.plan),
            "context": {"job": job},
            "data_subject": request.agent,
        }
        if request.in_session:
            fields["session_id"] = "chat"
            if request.on_busy != "queue":
                fields["on_busy"] = request.on_busy
        if request.is_late:
            fields["not_before"] = self._stage.now + LATENESS
        if request.is_forbidden and request.agent == DESK:
            fields["context"]["forbidden"] = True
        if request.requested_by:
            fields["requested_by"] = request.requested_by
        if request.dry_run:
            fields["dry_run"] = True
        if request.stream and "stream" in RunOptions.__annotations__:
            fields |= {"stream": True, "reply_to": "reader"}
        if request.has_deadline:
            fields["deadline"] = self._stage.now + timedelta(hours=1)
        if request.priority and _HAS_PRIORITY:
            fields["priority"] = request.priority
        if request.batch and "batch" in RunOptions.__annotations__:
            fields["batch"] = request.batch
        if request.max_cost_usd:
            fields["limits"] = {"max_cost_usd": request.max_cost_usd}
        await self._stage.send("run", **fields)
        # A request for an agent that is gone may be refused, which only a later event would say.
        is_served = request.agent in self._stage.design.agents
        if fields.get("on_busy") == "interrupt" and is_served and not request.is_late:
            self._stage.world.log.append(Interrupted(job))

    async def repeat(self, pick: int) -> None:
        """Send a command again, as a caller does who does not know whether it arrived."""
        history = self._history
        commands = [(name, f) for name in ("run", "decide", "resolve") for f in history.sent(name)]
        name, fields = _picked(commands, pick)
        if not history.rejection(fields):
            await self._stage.send(name, **fields)

    async def answer(self, answer: Answer, pick: int) -> None:
        history = self._history
        if wait := _picked(history.open_approvals + history.open_unknowns, pick):
            await (self._decide if "approval_id" in wait else self._resolve)(wait, answer)

    async def decide_late(self, answer: Answer, pick: int) -> None:
        """Decide an approval that may be over."""
        if approval := _picked(self._history.heard("approval.requested"), pick):
            await self._decide(approval, answer)

    async def _decide(self, approval: Json, answer: Answer) -> None:
        fields = {name: approval[name] for name in ("run_id", "approval_id")}
        if answer.verdict == "approve" and answer.edit != "none" and approval.get("arguments"):
            fields["arguments"] = approval["arguments"] | _EDITS[answer.edit]
        await self._stage.send("decide", verdict=answer.verdict, by=answer.by, **fields)
        if answer.verdict == "approve" and answer.seconded and approval.get("quorum", 1) > 1:
            fields.pop("arguments", None)  # After an edit, this yes is for the old arguments.
            await self._stage.send("decide", verdict="approve", by=APPROVERS[2], **fields)

    async def _resolve(self, unknown: Json, answer: Answer) -> None:
        found = self._stage.world.target.has_acted(self._history.call_in(unknown))
        outcome = "done" if found else answer.if_nothing_happened
        fields = {name: unknown[name] for name in ("run_id", "call_id")}
        await self._stage.send("resolve", outcome=outcome, by=APPROVER, **fields)
        if outcome == "retry" and answer.seconded and unknown.get("quorum", 1) > 1:
            await self._stage.send("resolve", outcome=outcome, by=APPROVERS[2], **fields)

    async def complete(self, pick: int) -> None:
        """Say how a job ended, whether its call waits, has timed out or was completed before."""
        if job := _picked(self._history.all(JobStarted), pick):
            await self._complete(job.idempotency_key)

    async def _complete(self, key: str) -> None:
        latest = [job for job in self._history.all(JobStarted) if job.idempotency_key == key][-1]
        content = {"error": "declined"} if latest.was_declined else {"result": "done"}
        await self._stage.send("complete", idempotency_key=key, **content)

    async def retry(self, pick: int) -> None:
        history = self._history
        failed = [run for run in history.runs if history.results.get(run, {}).get("error")]
        if run := _picked(failed, pick):
            new_run_id = f"{job_of(run)}-{len(history.sent('retry')) + 2}"
            await self._stage.send("retry", run_id=run, new_run_id=new_run_id)

    async def cancel(self, pick: int) -> None:
        if run := _picked(self._history.open_runs, pick):
            await self._stage.send("cancel", run_id=run)

    async def erase(self, by: str, pick: int) -> None:
        if request := _picked(self._history.accepted("run"), pick):
            field = by if by in request else "run_id"
            await self._stage.send("erase", **{field: request[field]})

    async def pause(self, name: str | None) -> None:
        """Pause a tool, an agent or, with no name, the tenant."""
        if hasattr(runkeel, "PauseDetails"):  # Release 0.1.0 has no pauses.
            target = {"tool" if name in TOOLS else "agent": name} if name else {}
            await self._stage.pause(**target)

    async def resume(self, pick: int) -> None:
        if pause := _picked(pauses_in_force(self._history), pick):
            await self._stage.resume(pause.pause_id)

    async def reschedule(self, change: str, missed: str = "latest") -> None:
        """Declare the schedule if there is none. Otherwise remove it, pause it or resume it."""
        stage = self._stage
        if not hasattr(runkeel, "Schedule"):  # Release 0.1.0 has none.
            return
        if not self._is_scheduled:
            fields = {"tenant": stage.world.tenant, "data_subject": DESK, "missed": missed}
            schedule = runkeel.Schedule(
                ticks.NAME, agent=DESK, input=ticks.INPUT, every=ticks.EVERY, **fields
            )
            await stage.deploy_schedules([schedule])
            self._is_scheduled = True
        elif change == "remove":
            await stage.deploy_schedules([])
            self._is_scheduled = False
        else:
            action = "resume" if self._is_paused else "pause"
            await stage.send("schedule", schedule=ticks.NAME, action=action)
            self._is_paused = not self._is_paused
        stage.world.log.append(Rescheduled(stage.now, self._is_scheduled and not self._is_paused))

    async def wind_down(self) -> None:
        """End every pause, bring every agent back and answer every wait. Every run must end."""
        stage = self._stage
        while pauses_in_force(self._history):
            await self.play(self.resume(0))
        await self.play(stage.wake_slow_threads(go_on=True))
        if self._is_scheduled:
            await self.play(self.reschedule("remove"))
        if ANNEX not in stage.design.agents:
            await self.play(stage.deploy(replace(stage.design, agents=(DESK, ANNEX))))
        for _ in range(_MAX_ANSWERS_AT_THE_END):
            history = self._history
            wait = _picked(history.open_approvals + history.open_unknowns, 0)
            if wait is None:
                if not postponed_runs(history) | runs_before_their_time(history):
                    return
                await self._end_a_postponement(history)
                continue
            wait_id = wait.get("approval_id", wait.get("call_id"))
            tries = sum(wait_id in each.values() for each in history.sent("decide", "resolve"))
            if (
                tries > 1 and "call_id" in wait
            ):  # A dead worker's thread is believed in for a while.
                await self.play(stage.pass_time(timedelta(minutes=1)))
            no = Answer(verdict="reject", if_nothing_happened="failed")
            await self.play(self.answer(no if tries else Answer(), 0))
            await self.play(stage.wake_slow_threads(go_on=True))

    async def try_a_what_if(self) -> None:
        """Go on from the last step of the run that took most, once nothing else is happening."""
        history, log = self._history, self._stage.world.log
        steps = {run: result["usage"]["steps"] for run, result in history.results.items()}
        if not hasattr(runkeel.Client, "what_if") or history.open_runs or not any(steps.values()):
            return
        run, before = max(steps, key=steps.__getitem__), len(log)
        step = max(steps[run] - len(history.sent("run")) % 3, 1)
        await self.play(self._stage.send("what_if", run_id=run, new_run_id=f"{run}-if", step=step))
        log[before:] = [Tried(run, tuple(log[before:]))]

    async def _end_a_postponement(self, history: History) -> None:
        if deferred := _picked(open_deferrals(history), 0):
            await self.play(self._complete(deferred["idempotency_key"]))
        else:
            await self.play(self._stage.pass_time(SLEEP))


def _picked(choices: Sequence[T], pick: int) -> T | None:
    return choices[-1 - pick % len(choices)] if choices else None
