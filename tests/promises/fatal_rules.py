"""The judge's rules about `Fatal` and batches, and how it reads a call that a retry makes again."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tests.promises.history import History
from tests.promises.records import (
    Acted,
    Asked,
    Began,
    CallName,
    Deployed,
    Ended,
    FellAsleep,
    Heard,
    JobStarted,
    Record,
    Sent,
    job_of,
)


def met_a_fatal(history: History, job: str) -> bool:
    return any(ended.how == "fatal" and ended.call.job == job for ended in history.all(Ended))


def a_fatal_keeps_its_run_from_completing(history: History) -> Iterator[str]:
    """A crash may lose the `Fatal`, and that of a slow thread may come after its run has ended."""
    for ended, before in history.moments(Ended):
        if ended.how != "fatal" or before.design.tool(ended.call.tool).kind == "slow":
            continue
        run = [run for run in history.runs if job_of(run) == ended.call.job and run in before.runs]
        may_be_lost = len(history.all(Deployed)) > len(before.all(Deployed))
        if not may_be_lost and history.results.get(run[-1], {}).get("status") == "completed":
            yield f"{run[-1]} completed, though {ended.call} raised Fatal"


def a_run_stays_in_its_batch(history: History) -> Iterator[str]:
    """So do its children and its retries, even once they are erased."""
    for result in history.heard("run.finished"):
        root = result.get("parent_run_id") or result["run_id"]
        if root in history.runs:
            batch = history.request(job_of(root)).get("batch")
            if result.get("batch") != batch:
                yield f"{result['run_id']} ended in the batch {result.get('batch')}, not {batch}"


def with_remade_calls_told_apart(log: Sequence[Record]) -> Sequence[Record]:
    """Return a log in which a call that a retry may make afresh has another name until then.

    So the second time it needs guards, a yes and an idempotency key of its own, as a new call does.
    A call that took effect keeps its name, so the rules still catch any repeat of it.
    """
    history, renamed = History(log), list(log)
    for sent, before in history.moments(Sent):
        if sent.command != "retry" or history.rejection(sent.fields):
            continue
        job, position = job_of(sent.fields["run_id"]), len(before.log)
        if met_a_fatal(before, job):
            calls = {asked.call for asked in before.all(Asked) if asked.call.job == job}
            calls -= {acted.call for acted in before.all(Acted)}
            new_names = {
                call: call._replace(invoice=f"{call.invoice}~{position}") for call in calls
            }
            asked_again = [asked for asked in before.all(Asked) if asked.call in calls]
            end = renamed.index(sent)
            renamed[:end] = [_renamed(each, new_names) for each in renamed[:end]] + asked_again
    return renamed


def _renamed(record: Record, new_names: dict[CallName, CallName]) -> Record:
    if isinstance(record, Asked | Began | Ended | FellAsleep | JobStarted):
        return replace(record, call=new_names.get(record.call, record.call))
    if isinstance(record, Heard) and (arguments := record.data.get("arguments")):
        data = record.data
        call = CallName(job_of(data["run_id"]), data["tool"], arguments["invoice"])
        invoice = new_names.get(call, call).invoice
        return replace(record, data=data | {"arguments": arguments | {"invoice": invoice}})
    return record
