"""The `what_if` command: continue a copy of a stored run from one of its steps, as a dry run."""

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core import what_if
from runkeel.core.entries import (
    JOURNAL_VERSION,
    Entry,
    RunRequested,
    WhatIfBegan,
    encode_page,
)
from runkeel.core.run import FORCED_ENDS, fold
from runkeel.core.versions import pin_of
from runkeel.engine.commands import admission
from runkeel.engine.commands.context import CommandContext
from runkeel.engine.observer import CommandOutcome
from runkeel.messages.catalog import WhatIfCommand
from runkeel.messages.reading import Rejected
from runkeel.store import journal, runs, served_versions, what_ifs
from runkeel.store.rows import RunRow


async def handle(context: CommandContext, command: WhatIfCommand) -> CommandOutcome:
    connection, tenant = context.connection, command.tenant
    if existing := await runs.find(connection, tenant, command.new_run_id):
        return await admission.answer_repeat(context, command, existing)
    original = await context.require_run(tenant, command.run_id)
    # An erasure takes this lock too. So it either finds the what-if, or leaves nothing to copy.
    root = await runs.lock(connection, original.root or original.id) or original
    original = await runs.get(connection, original.id)
    entries = await _require_journal(connection, original)
    copied = _copy_up_to(entries, command.step, original.run_id)

    run = fold(copied)
    await admission.require_servable(context, tenant, run.agent, command.limit_overrides)
    await admission.require_version(context, run.agent, command.agent_version)
    at_its_end = fold(entries).versions.items()
    later_versions = {agent: version for agent, version in at_its_end if agent not in run.versions}
    began = WhatIfBegan(
        at=max(context.worker.db.clock(), run.times.now + 1),
        run_id=command.new_run_id,
        agent_version=command.agent_version or await _default_version(context, run.agent),
        later_versions=later_versions or None,
        limits=command.limit_overrides,
        by=command.by,
        command_id=command.command_id,
    )
    run.apply(began)

    assert run.requested is not None
    new = runs.new_run(run.requested, command.request_hash)
    new.run_id = began.run_id
    new.created_at = began.at
    # In one page, so that no damage can leave a copy that goes by the original's id.
    new.page = encode_page([*copied, began])
    new.version = max(original.version, began.version)
    new.agent_version = run.agent_version
    new.pin = pin_of(run.agent, run.current_version)
    row = await admission.create_run(context, new)
    if row is None:
        return await handle(context, command)  # It now finds the run that won.
    await what_ifs.attach(connection, row, run, original, root.session_id)
    return CommandOutcome.ACCEPTED


async def _require_journal(connection: AsyncConnection, original: RunRow) -> list[Entry]:
    """Return the run's entries, or raise `Rejected` with why it can have no what-if."""
    if original.erased:
        raise Rejected("too_late", "run_id: the run's content was erased or purged")
    if original.version > JOURNAL_VERSION:
        raise Rejected("not_allowed", "run_id: the run was stored by a later release")
    if original.code in FORCED_ENDS:
        raise Rejected("not_allowed", f"run_id: a run that ended as {original.code} cannot go on")
    try:
        with journal.detecting_damage("the run's journal"):
            entries = await journal.read(connection, original.id)
            tried_on = fold(entries).what_if_of
    except journal.Damaged as damage:
        raise Rejected("not_allowed", f"run_id: {damage}") from None
    if tried_on:
        raise Rejected("not_allowed", f"run_id: it is a what-if itself, so name {tried_on!r}")
    return entries


def _copy_up_to(entries: list[Entry], step: int, run_id: str) -> list[Entry]:
    """Return the start of a what-if's journal, or raise `Rejected` if there is no such step."""
    points = what_if.starting_points(entries)
    if not points:
        raise Rejected("not_allowed", "run_id: the run has not started, so it has no step")
    if step > len(points):
        raise Rejected("invalid_command", f"step: the last to go on from is {len(points)}")
    requested = entries[0]
    assert isinstance(requested, RunRequested)
    return [what_if.first_entry(requested, run_id), *entries[1 : points[step - 1]]]


async def _default_version(context: CommandContext, agent: str) -> str | None:
    if rollout := context.worker.agents.rollouts.get(agent):
        return rollout.default
    served = await served_versions.read(context.connection)
    defaults = (each.version for each in served if each.agent == agent and each.share is None)
    return next(defaults, None)
