"""What `run` and `retry` share: checking that a new run can be served, and creating it."""

from dataclasses import replace

from runkeel.core.request import LimitOverrides
from runkeel.core.status import FINISHED
from runkeel.engine.commands.context import CommandContext
from runkeel.engine.observer import CommandOutcome
from runkeel.messages.catalog import StartCommand
from runkeel.messages.reading import Rejected
from runkeel.store import agents, runs, served_versions, sessions, signals, turn_order
from runkeel.store.outcomes import finished_event
from runkeel.store.rows import RunRow
from runkeel.store.sessions import Session
from runkeel.store.writes import NewRun

_AGENTS_NAMED_IN_ERROR = 20


async def answer_repeat(
    context: CommandContext, command: StartCommand, existing: RunRow
) -> CommandOutcome:
    """Handle a command whose id is taken. A repeat of a finished run gets its result again."""
    if existing.request_hash != command.request_hash:
        problem = f"{existing.run_id!r} was already used for a different request"
        raise Rejected("run_id_conflict", f"{command.new_id_field}: {problem}")
    if existing.status in FINISHED:
        result = await finished_event(context.connection, existing)
        if command.command_id:
            data = result.data.model_copy(update={"command_id": command.command_id})
            result = replace(result, data=data)
        await context.publish(result)
    else:
        # The run may be this command's own work, from a commit that no standby has confirmed. A
        # lock is a write, so the command is not acknowledged until a synchronous standby has both.
        await runs.lock(context.connection, existing.id)
    return CommandOutcome.DUPLICATE


async def require_servable(
    context: CommandContext, tenant: str, agent: str, limits: LimitOverrides | None
) -> None:
    """Raise `Rejected` unless some worker could run this agent for this tenant, in these limits."""
    if agent in context.worker.agents:
        # For any other agent the tenants are those of another module, whose worker checks them.
        if context.worker.tenants.find(tenant) is None:
            raise Rejected("unknown_tenant", f"tenant: {tenant!r} is not known")
        is_priced = {agent: context.worker.agents.are_priced(agent)}
    else:
        is_priced = await agents.priced(context.connection)
        for retired in await context.worker.registry.read_retired(context.connection):
            is_priced.pop(retired, None)
    if agent not in is_priced:
        known = ", ".join(list(is_priced)[:_AGENTS_NAMED_IN_ERROR])
        raise Rejected("unknown_agent", f"agent: no worker serves {agent!r}; there are: {known}")
    if limits and limits.max_cost_usd is not None and not is_priced[agent]:
        problem = f"limits.max_cost_usd: the model of {agent!r} has no known price"
        raise Rejected("invalid_command", problem)


async def require_version(context: CommandContext, agent: str, version: str | None) -> None:
    """Raise `Rejected` unless some worker serves this version of an agent that is servable."""
    worker = context.worker
    if version is None or worker.agents.find(agent, version):
        return
    if agent in worker.agents:
        served = await worker.versions.served(context.connection)
    else:  # Its workers may all be away, and the agent's requests wait for them.
        served = await served_versions.read(context.connection, even_if_lapsed=True)
    known = {each.version for each in served if each.agent == agent}
    known.update(filter(None, (each.declared.version for each in worker.agents.versions_of(agent))))
    if version not in known:
        listed = ", ".join(sorted(known)[:_AGENTS_NAMED_IN_ERROR])
        others = f"there are: {listed}" if known else "it has no versions"
        problem = f"agent_version: no worker serves the version {version!r} of {agent!r}; {others}"
        raise Rejected("unknown_agent", problem)


async def join_session(context: CommandContext, tenant: str, session_id: str | None) -> bool:
    """Lock the session of a new run, and return whether it has an open turn."""
    if session_id is None:
        return False
    session = Session(tenant, session_id)
    await sessions.lock(context.connection, session)
    return await turn_order.is_busy(context.connection, session)


async def create_run(
    context: CommandContext, new: NewRun, *, joins_later: bool = False
) -> int | None:
    """Create a run and return its row, or None if another worker has just taken its id.

    It becomes the last turn of its session. A `cancel` that arrived before it is passed on to it.
    """
    connection = context.connection
    session = Session(new.tenant, new.session_id) if new.session_id else None
    if session:  # The run will read the journals of the session's earlier turns.
        new.version = max(new.version, await turn_order.version(connection, session))
    early_cancels = await runs.take_expected(connection, new.tenant, new.run_id)
    row = (await runs.create(connection, [new])).get(new.name)
    if row is None:
        return None
    if session and not joins_later:
        await turn_order.take_place(connection, session, row)
    if early_cancels:
        await signals.send(connection, row, *early_cancels)
    return row
