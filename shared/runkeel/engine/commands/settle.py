"""The commands that settle a wait: `decide`, `answer` and `resolve`.

This handler checks who is deciding and that the wait is still open, and then sends the decision to
the run as a signal. The run's owner has the last word, in `core.decisions.judge`.
"""

from dataclasses import replace

from runkeel.core.entries import DecisionReceived
from runkeel.core.run import fold
from runkeel.core.waits import DecisionCommand, wait_settled_by
from runkeel.engine.commands.context import CommandContext
from runkeel.engine.observer import CommandOutcome
from runkeel.messages import writing
from runkeel.messages.reading import Rejected
from runkeel.store import journal, keys, runs, signals, waits
from runkeel.store.clock import read_now
from runkeel.store.rows import WaitRow


async def handle(context: CommandContext, command: DecisionCommand) -> CommandOutcome:
    connection, decision = context.connection, command.decision
    wait = await _find_wait(context, command)
    subject = wait.subject
    context.verify_signature(command, wait.arguments_hash)
    if subject.deciders and decision.by not in subject.deciders:
        raise Rejected("not_allowed", f"by: {decision.by!r} is not one of this call's approvers")

    # While the run is locked the wait cannot be settled, by an expiry or by anything else.
    await runs.lock(connection, wait.run)
    wait = await waits.find(connection, command.tenant, wait.id) or wait
    if earlier := wait.settlement:
        if conflict := command.conflict_with(earlier):
            raise Rejected("too_late", f"{subject.id_field}: {conflict}")
        return CommandOutcome.DUPLICATE
    if problem := subject.problem_with(decision):
        raise Rejected("invalid_command", problem)

    # The worker's own reading of the clock may lag, and would then let a late decision in.
    now = await read_now(connection)
    received = DecisionReceived(
        at=now, command=command.name, wait_id=wait.id, fields=command.as_json()
    )
    if await signals.send(connection, wait.run, received) is None:
        await _settle_after_the_end(context, wait, command, now)
    return CommandOutcome.ACCEPTED


async def _find_wait(context: CommandContext, command: DecisionCommand) -> WaitRow:
    """Return the wait that a command names, under the run that opened it or under its root."""
    wait_type, wait_id = wait_settled_by(command.name), command.decision.wait_id
    run = await context.require_run(command.tenant, command.run_id)
    wait = await waits.find(context.connection, command.tenant, wait_id)
    if wait and wait.topic == wait_type.topic and (wait.run == run.id or wait.run_id == run.run_id):
        return wait
    raise Rejected("invalid_command", f"{wait_type.id_field}: the run has no {wait_id!r}")


async def _settle_after_the_end(
    context: CommandContext, wait: WaitRow, command: DecisionCommand, now: int
) -> None:
    """Settle an unknown outcome whose run has ended, and so has no owner to do it.

    Until then the call keeps its business key, and the run cannot be retried.
    """
    connection = context.connection
    result = wait.subject.result_of(command.decision)
    if result is None:
        raise Rejected("too_late", "outcome: the run has ended, so it can only be done or failed")
    settled = command.settlement(wait.call)
    settled.at = now
    await waits.close(connection, settled)
    key_result = result.content if result.outcome == "done" else None
    await keys.finish(connection, wait.run, wait.call, key_result)

    run = fold(await journal.read(connection, wait.run))
    if not run.run_id:  # Its journal was erased, so only the wait's row can name it.
        run.request = replace(run.request, tenant=wait.tenant, run_id=wait.run_id, agent=wait.agent)
    await context.publish(writing.wait_settled(run, wait.subject, settled))
