"""The part that a run's owner plays in a `complete` command."""

from functools import partial

from runkeel.core.completions import can_settle, command_in, may_have_started_a_job, settle
from runkeel.core.entries import CompletionReceived, Entry, TimePassed, ToolFinished
from runkeel.core.next_call import closing_entries
from runkeel.engine.completions import address_of, register, settle_closed_call_or_refuse
from runkeel.engine.run.context import RunContext
from runkeel.engine.run.recorder import Recorder
from runkeel.engine.run.results import shorten
from runkeel.store import completions, sessions
from runkeel.store.writes import Changes


def entries_for(
    context: RunContext, recorder: Recorder, received: CompletionReceived
) -> list[Entry]:
    """Return the entries for a completion, and note what it changes in the other tables."""
    run, command = context.run, command_in(received)
    address = completions.Address(
        run.tenant, command.idempotency_key, context.lease.row, received.call_id
    )
    if not context.has_agent:
        # This worker is only to end the run, and lacks the tool's `on_done`. As a late outcome, the
        # call has that run by a retry or by the session's next turn.
        while call := run.calls.open.get(address.call):
            recorder.note(*closing_entries(call))

    call = run.calls.open.get(address.call)
    if call is None or not can_settle(call):
        namespace = context.worker.namespace
        late = partial(
            settle_closed_call_or_refuse, namespace=namespace, address=address, command=command
        )
        changes = Changes(writes=[late])
        if session := sessions.session_of(run):
            changes.locks.append(partial(sessions.lock, session=session))
        recorder.note_changes(changes)
        return []

    completed = partial(
        completions.mark_completed, address=address, content_hash=command.content_hash
    )
    entries = settle(run, call, command)
    if tool := context.agent.tools.get(call.tool):
        for entry in entries:
            if isinstance(entry, ToolFinished):
                entry.content = shorten(entry.content, tool.max_result_chars)
    recorder.note_changes(Changes(writes=[completed]))
    return entries


async def collect_early(context: RunContext, recorder: Recorder) -> None:
    """Have a signal sent for any completion that came while a call was being cut off.

    It would be found anyway, but only after `reconcile` or a person had been asked in vain.
    """
    worker, run = context.worker, context.run
    cut_off = [call for call in run.calls.open.values() if call.attempts.in_flight]
    for call in filter(may_have_started_a_job, cut_off):
        address = address_of(call, context.lease.row)
        row = await worker.db.read_when_up(
            completions.find, address.tenant, address.idempotency_key
        )
        if row and row.early:
            write = partial(register, namespace=worker.namespace, address=address)
            recorder.note(TimePassed())  # A commit needs an entry.
            recorder.note_changes(Changes(writes=[write]))
            await recorder.flush()
            context.lease.signalled = True
