"""The commands that settle a wait: `decide`, `answer` and `resolve`.

This handler checks who is deciding and that the wait is still open, and then sends the decision to
the run as a signal. The run's owner has the last word, in `core.decisions.judge`.
"""

from runkeel.core.entries import DecisionReceived
from runkeel.core.waits import Decision, DecisionCommand, UnknownOutcomeWait, Wait, wait_settled_by
from runkeel.engine import late_outcomes
from runkeel.engine.commands.context import CommandContext
from runkeel.engine.observer import CommandOutcome
from runkeel.messages.reading import Rejected
from runkeel.store import signals, waits
from runkeel.store.clock import read_now
from runkeel.store.rows import WaitRow


async def handle(context: CommandContext, command: DecisionCommand) -> CommandOutcome:
    connection, decision = context.connection, command.decision
    wait = await _find_wait(context, command)
    subject = wait.subject
    context.verify_signature(command, wait.arguments_hash)
    _require_a_say(subject, decision)

    # While the run is locked the wait cannot be settled, by an expiry or by anything else.
    await late_outcomes.lock_run(connection, command.tenant, wait.run)
    wait = await waits.find(connection, command.tenant, wait.id) or wait
    if command.repeats_a_vote(wait.votes, wait.settlement):
        return CommandOutcome.DUPLICATE
    if earlier := wait.settlement:
        if conflict := command.conflict_with(earlier):
            raise Rejected("too_late", f"{subject.id_field}: {conflict}")
        return CommandOutcome.DUPLICATE
    if problem := subject.problem_with(decision):
        raise Rejected("invalid_command", problem)
    if isinstance(subject, UnknownOutcomeWait):
        await _refuse_while_running(context, wait, decision)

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


def _require_a_say(subject: Wait, decision: Decision) -> None:
    """Raise `Rejected` unless the wait's terms let this person make this decision.

    A wait's terms never change, so the run's owner need not check this again.
    """
    terms, name = subject.terms, decision.by
    if not terms.may_decide(name):
        raise Rejected("not_allowed", f"by: {name!r} is not one of this call's approvers")
    if name and terms.is_requester(name) and subject.result_of(decision) is None:
        problem = f"{name!r} requested this run, so somebody else has to let its calls run"
        raise Rejected("not_allowed", f"by: {problem}")


async def _refuse_while_running(context: CommandContext, wait: WaitRow, decision: Decision) -> None:
    """Raise `Rejected` for any verdict but `done` while the attempt is still running."""
    if decision.verdict != "done" and await context.worker.may_yet_act(
        context.connection, wait.run, wait.call
    ):
        raise Rejected(
            "not_allowed",
            "outcome: the attempt that timed out is still running in a worker, and may yet take "
            "effect. The call is settled when it ends. To end it now, restart that worker",
        )


async def _settle_after_the_end(
    context: CommandContext, wait: WaitRow, command: DecisionCommand, now: int
) -> None:
    result = wait.subject.result_of(command.decision)
    if result is None:
        raise Rejected("too_late", "outcome: the run has ended, so it can only be done or failed")
    settled = command.settlement(wait.call)
    settled.at = now
    await late_outcomes.settle_after_the_end(
        context.connection, context.worker.namespace, wait, settled, result
    )
