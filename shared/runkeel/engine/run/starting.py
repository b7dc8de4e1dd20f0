"""Starting a run, from the history and the state of its session if it has one."""

from collections.abc import Sequence
from functools import partial

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.entries import (
    EarlierInputChecked,
    EarlierTurn,
    LateEffectFound,
    RunStarted,
    StateOpened,
)
from runkeel.core.run import Run, fold
from runkeel.core.run_parts import Notes
from runkeel.core.turns import has_passed_its_guardrails
from runkeel.engine.run import checks, versions
from runkeel.engine.run.context import RunContext
from runkeel.logs import log
from runkeel.store import journal, left_inputs, sessions
from runkeel.store.sessions import Session, SessionContent
from runkeel.store.suspicion import Suspicion


async def start(context: RunContext) -> None:
    """Start the run, or first take up the inputs that earlier turns have left."""
    db, run = context.worker.db, context.run
    session = sessions.session_of(run)
    content = SessionContent()
    left: Sequence[int] = ()
    if session:
        content, left = await db.retry_while_down(partial(_read_session, context, session))
    if chosen := versions.choose(context, content):
        context.note(chosen)
        if not context.has_agent:
            return
    if session is None:
        context.note(RunStarted(definition=context.agent.definition))
        return

    if unchecked := [row for row in left if row not in run.earlier_inputs]:
        await _take_up(context, unchecked, content)
        return

    # Only a dry run finds any here. It sees them as a real turn would, and changes nothing.
    passed = [row for row in left if run.earlier_inputs[row]]
    history_end = content.history.end if content.history else 0
    listed = [EarlierTurn(row, end) for end, row in enumerate(passed, history_end + 1)]
    started = RunStarted(
        at=db.clock(),
        definition=context.agent.definition,
        earlier=content.history,
        listed_turns=listed or None,
        state=content.state,
        state_schema=content.state_schema,
        session_versions=content.versions,
    )
    run.transcript = await db.read_when_up(journal.read_history, started)
    context.note(started, *(LateEffectFound(wait_id=each) for each in content.late_effects))


async def _take_up(context: RunContext, rows: list[int], content: SessionContent) -> None:
    """Commit a verdict on each input, unless the run is signalled or the worker has to stop."""
    for row in rows:
        earlier = await context.worker.db.read_when_up(_read_turn, row)
        checked = EarlierInputChecked(row=row, passed=await _passes(context, earlier, content))
        if not await context.recorder.commit(checked) or context.worker.draining:
            return


async def _passes(context: RunContext, earlier: Run, content: SessionContent) -> bool:
    """Return whether an earlier turn's input passes the guardrails of the agent that it was for."""
    if has_passed_its_guardrails(earlier):
        return True
    if earlier.agent not in context.worker.agents:
        return _drop_unchecked(earlier, "this worker does not serve its agent")
    if context.lease.crashes >= Suspicion.TWO_CRASHES:
        return _drop_unchecked(earlier, "checking it may be what kills workers")
    earlier.notes = Notes(content.state or {}, content.state_schema)
    earlier.versions = {earlier.agent: _version_to_check(context, earlier, content)}
    its_context = context.about(earlier)
    state_schema = its_context.rules.state_schema
    if state_schema and state_schema != content.state_schema:
        opened = checks.open_state(its_context)
        if isinstance(opened, StateOpened):
            earlier.apply(opened)
    return (await checks.check_input(its_context)).verdict == "pass"


def _drop_unchecked(earlier: Run, cause: str) -> bool:
    log.warning("an earlier turn's input is dropped unchecked", turn=earlier.run_id, cause=cause)
    return False


def _version_to_check(context: RunContext, earlier: Run, content: SessionContent) -> str | None:
    """Return the version that a turn had or would have got, or the default if that is not here."""
    agent = earlier.agent
    for chosen in (earlier.versions, content.versions or {}, context.run.versions):
        if (version := chosen.get(agent)) and context.worker.agents.find(agent, version):
            return version
    return None


async def _read_session(
    context: RunContext, session: Session
) -> tuple[SessionContent, Sequence[int]]:
    async with context.worker.db.read() as connection:
        content = await sessions.read(connection, session)
        return content, await left_inputs.before(connection, session, context.lease.row)


async def _read_turn(connection: AsyncConnection, row: int) -> Run:
    with journal.detecting_damage(journal.AN_EARLIER_TURN):
        return fold(await journal.read(connection, row))
