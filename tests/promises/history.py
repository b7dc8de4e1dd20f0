"""Questions about a log, in the terms in which the promises are stated."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TypeVar

from tests.promises.designs import Design
from tests.promises.records import (
    Acted,
    Began,
    CallName,
    Deployed,
    Heard,
    Json,
    Record,
    Sent,
    job_of,
)

R = TypeVar("R")


class History:
    """A log, or the part of one that came before some record."""

    def __init__(self, log: Sequence[Record]) -> None:
        self.log = log

    def all(self, kind: type[R]) -> list[R]:
        return [record for record in self.log if type(record) is kind]

    def moments(self, kind: type[R]) -> Iterator[tuple[R, "History"]]:
        """Yield each record of a kind, with all that came before it."""
        for position, record in enumerate(self.log):
            if type(record) is kind:
                yield record, History(self.log[:position])

    def first_attempts(self) -> Iterator[tuple[Began, "History"]]:
        for began, before in self.moments(Began):
            if not before.attempts(began.call):
                yield began, before

    def attempts(self, call: CallName) -> list[Began]:
        return [began for began in self.all(Began) if began.call == call]

    @cached_property
    def effects(self) -> list[Began]:
        """The attempts that changed the world."""
        return [before.attempts(acted.call)[-1] for acted, before in self.moments(Acted)]

    @property
    def design(self) -> Design:
        return self.all(Deployed)[-1].design

    def sent(self, *commands: str) -> list[Json]:
        return [sent.fields for sent in self.all(Sent) if sent.command in commands]

    def heard(self, event: str) -> list[Json]:
        """Return the data of each event of a kind, without repeats."""
        first = {}
        for heard in self.all(Heard):
            if heard.event == event:
                first.setdefault(heard.id, heard.data)
        return list(first.values())

    def rejection(self, command: Json) -> Json | None:
        """Return the error with which a command was refused, if it was."""
        for rejected in self.heard("command.rejected"):
            if rejected.get("command_id") == command["command_id"]:
                return rejected["error"]
        return None

    def accepted(self, *commands: str) -> list[Json]:
        return [command for command in self.sent(*commands) if not self.rejection(command)]

    def request(self, job: str) -> Json:
        return next(request for request in self.sent("run") if request["run_id"] == job)

    @cached_property
    def runs(self) -> list[str]:
        """The ids of the root runs, oldest first."""
        started = self.accepted("run", "retry")
        return list(dict.fromkeys(each.get("new_run_id", each["run_id"]) for each in started))

    @cached_property
    def results(self) -> dict[str, Json]:
        """The `run.finished` of each root run that has ended."""
        finished = reversed(self.heard("run.finished"))
        return {data["run_id"]: data for data in finished if data["run_id"] in self.runs}

    @property
    def open_runs(self) -> list[str]:
        return [run for run in self.runs if run not in self.results]

    @property
    def open_approvals(self) -> list[Json]:
        return self._open("approval.requested", "approval.decided", "approval_id")

    @property
    def open_unknowns(self) -> list[Json]:
        return self._open("outcome.unknown", "outcome.resolved", "call_id")

    def _open(self, opened: str, settled: str, id_field: str) -> list[Json]:
        over = {data[id_field] for data in self.heard(settled)}
        latest = {data[id_field]: data for data in self.heard(opened)}
        return [data for wait_id, data in latest.items() if wait_id not in over]

    def call_in(self, event: Json) -> CallName | None:
        """Return the call that an approval or an unknown outcome is about."""
        job = job_of(event["run_id"])
        if event.get("arguments"):
            return CallName(job, event["tool"], event["arguments"]["invoice"])
        # An erasure has taken its arguments, so it is the last call that its run began.
        place = (job, event["tool"], event.get("child_run_id"))
        calls = [b.call for b in self.all(Began) if (b.call.job, b.call.tool, b.child) == place]
        return calls[-1] if calls else None

    def session_of(self, run_id: str) -> str | None:
        return self.request(job_of(run_id)).get("session_id")

    def jobs_named_by(self, command: Json) -> set[str]:
        """Return the jobs so far that a `cancel` or an `erase` is about."""
        if "run_id" in command:
            return {job_of(command["run_id"])}
        field = "session_id" if "session_id" in command else "data_subject"
        return {each["run_id"] for each in self.sent("run") if each.get(field) == command[field]}

    @cached_property
    def erased_jobs(self) -> set[str]:
        erasures = ((s, before) for s, before in self.moments(Sent) if s.command == "erase")
        return {job for sent, before in erasures for job in before.jobs_named_by(sent.fields)}
