"""The `erase` command: record what is to be erased, and begin. The `Eraser` task finishes it."""

import uuid
from collections import Counter

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.jsontext import digest
from runkeel.engine.commands.context import CommandContext, unknown_run
from runkeel.engine.observer import CommandOutcome
from runkeel.engine.worker.eraser import announce
from runkeel.messages.catalog import EraseCommand
from runkeel.messages.reading import Rejected
from runkeel.store import erasures, journal, runs, uploads

# What `data.erased` echoes. The data subject is left out: its id is often personal data itself.
_ECHOED = {"tenant", "command_id", "run_id", "session_id"}


async def handle(context: CommandContext, command: EraseCommand) -> CommandOutcome:
    context.verify_signature(command)
    connection, tenant = context.connection, command.tenant
    ids = command.model_dump(include=_ECHOED, exclude_none=True)
    # Only a `command_id` can tell a repeat from a wish to erase what has come since.
    identity = digest([tenant, command.target, command.command_id or uuid.uuid4().hex])[:32]
    erasure = await erasures.create(connection, identity, command.by)
    if erasure is None:
        earlier = await erasures.find(connection, identity)
        if earlier.finished_at is not None:
            await announce(connection, context.worker, earlier, ids, earlier.finished_at)
        return CommandOutcome.DUPLICATE

    [(field, value)] = command.target.items()
    values = await _with_original(connection, tenant, value) if command.run_id else [value]
    await erasures.include(connection, erasure, tenant, field, values)
    if command.session_id:  # A what-if is no turn, and retention may have left none to find it by.
        await erasures.include(connection, erasure, tenant, "what_if_session", values)
    refused = await erasures.drop_dead_letters(connection, tenant, field, value)
    if command.run_id and not (refused or await erasures.has_runs(connection, erasure)):
        raise unknown_run(command.run_id)

    # A command that follows this one finds the runs stopped, and as a rule their content gone.
    counts = await erasures.advance(connection, erasure) + Counter(dead_letters=len(refused))
    if command.data_subject:
        counts["files"] += await uploads.drop_unused_of(connection, tenant, command.data_subject)
    context.interrupt_after_commit(await erasures.stop_open(connection, erasure))
    echo = erasures.Echo(ids=ids, refused=sorted(set(refused)))
    await erasures.save_progress(connection, erasure, counts, echo)
    context.after_commit.append(context.worker.wake_eraser)
    return CommandOutcome.ACCEPTED


async def _with_original(connection: AsyncConnection, tenant: str, run_id: str) -> list[str]:
    """Return the run's id, and that of the run whose journal it began as a copy of, by a retry."""
    run = await runs.find(connection, tenant, run_id)
    requested = await journal.first_entry(connection, run.id) if run else None
    if requested is None:
        return [run_id]
    if requested.parent:
        root = requested.parent.root_run_id
        raise Rejected("not_allowed", f"run_id: a child is erased with its root run, {root!r}")
    return [run_id] if requested.what_if_of else [run_id, requested.request.run_id]
