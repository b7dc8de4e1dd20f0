"""The judge's rules about streamed runs. Nothing here imports runkeel.

A live message may be lost with its worker, so a reader can have less than the model wrote. It can
never have more.
"""

from collections import defaultdict
from decimal import Decimal

from tests.promises.history import History
from tests.promises.records import Billed, Deployed, Json, Sent, Wrote, job_of


def streamed_text_never_doubles(history):
    """Each attempt shows one reply of the run's own, once and in order, and no later one's."""
    for (run, step), deltas in _deltas_by_step(history).items():
        written = [each.text for each in history.all(Wrote) if each.task == job_of(run)]
        attempt, shown_up_to, fitting = 0, 0, written
        for delta in deltas:
            if delta["attempt"] > attempt:
                attempt, shown_up_to, fitting = delta["attempt"], 0, written
            if delta["attempt"] < attempt or delta["offset"] < shown_up_to:
                yield f"step {step} of {run} goes back to what it has shown: {delta}"
            fitting = [text for text in fitting if text.startswith(delta["text"], delta["offset"])]
            if delta["text"] and not fitting:
                yield f"step {step} of {run} shows what no one reply had: {delta}"
            shown_up_to = delta["offset"] + len(delta["text"])


def a_reader_is_left_with_the_answer(history):
    """That is, unless a worker was cut off since the request, and so may have lost a message."""
    by_step = _deltas_by_step(history)
    for sent, before in history.moments(Sent):
        run, since = sent.fields.get("run_id"), History(history.log[len(before.log) :])
        is_first = sent.command == "run" and run not in before.runs
        output = history.results.get(run, {}).get("output")
        if is_first and sent.fields.get("stream") and output and not since.all(Deployed):
            deltas = by_step.get(max((key for key in by_step if key[0] == run), default=None), [])
            latest = (each for each in deltas if each["attempt"] == deltas[-1]["attempt"])
            if (shown := "".join(each["text"] for each in latest)) != output:
                yield f"{run} answered {output!r}, and its reader has {shown!r}"


def a_streamed_run_is_charged_its_bill(history):
    """A lost call is charged its reservation, which only under a cap is sure to cover the bill."""
    latest_runs = {job_of(run): run for run in history.runs}
    for job, run in latest_runs.items():
        request, usage = history.request(job), history.results.get(run, {}).get("usage")
        if not request.get("stream") or not usage or job in history.erased_jobs:
            continue
        bill = sum(billed.cost_usd for billed in history.all(Billed) if billed.job == job)
        cost, is_capped = Decimal(usage["cost_usd"]), "limits" in request
        if (cost != bill and not usage["estimated"]) or (cost < bill and is_capped):
            yield f"{run} was charged {cost}, and the provider billed {bill}"


def _deltas_by_step(history: History) -> dict[tuple[str, int], list[Json]]:
    by_step = defaultdict(list)
    for delta in history.heard("text.delta"):
        by_step[delta["run_id"], delta["step"]].append(delta)
    return by_step
