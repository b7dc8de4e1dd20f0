"""What-ifs: a stored run goes on from one of its steps, as a dry run.

A what-if begins as a retry does, with a copy of the other run's journal. But the copy ends where
the model was asked for that step, and its request is cut loose from all that the run belonged to.
"""

from collections.abc import Sequence

from runkeel.core.calls import Call
from runkeel.core.entries import Entry, ModelCallReserved, ModelReplied, RunRequested, ToolFinished
from runkeel.core.request import RunRequest
from runkeel.core.run import fold


def starting_points(entries: Sequence[Entry]) -> list[int]:
    """Return, for each step from which a run can go on, how many of its entries led up to it.

    The step after its last is among them if the run has neither an answer nor an open call.
    """
    points, latest_reservation = [], 0
    for index, entry in enumerate(entries):
        if isinstance(entry, ModelCallReserved):
            latest_reservation = index
        elif isinstance(entry, ModelReplied):
            points.append(latest_reservation)
    run = fold(entries)
    if run.model.reservation:
        points.append(latest_reservation)
    elif run.started and not (run.calls.open or run.ending.answer):
        points.append(len(entries))
    return points


def first_entry(original: RunRequested, run_id: str) -> RunRequested:
    """Return the request of a what-if of the run `run_id`, whose journal begins with `original`.

    This lists what is kept, so that a field which is added later stays behind. With no session,
    parent, batch, requester, `metadata` or `reply_to`, nobody can take it for the run itself.
    """
    asked = original.request
    request = RunRequest(
        dry_run=True,
        tenant=asked.tenant,
        run_id=asked.run_id,  # The ids of the copied calls follow from it.
        agent=asked.agent,
        input=asked.input,
        attachments=asked.attachments,
        context=asked.context,
        limits=asked.limits,
        data_subject=asked.data_subject,
    )
    return RunRequested(
        at=original.at, request=request, agent_version=original.agent_version, what_if_of=run_id
    )


def instead_of_waiting(call: Call, awaited: str) -> ToolFinished:
    """Return the result of a call that would wait. A what-if asks nothing of anyone."""
    notice = f"[Dry run: {call.tool} would now wait for {awaited}. Go on without it.]"
    return call.finish("simulated", notice)
