"""What a run that has been told to stop is still waiting for."""

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.run import fold
from runkeel.store import journal, runs
from runkeel.store.rows import RunRow


async def tools_in_flight(connection: AsyncConnection, row: RunRow) -> list[str]:
    """Return the tools whose effects have begun and not ended, in a run or below it."""
    run = fold(await journal.read(connection, row.id))
    tools = {call.tool for call in run.calls.open.values() if call.attempts.in_flight}
    for child in await runs.open_children(connection, row):
        tools.update(await tools_in_flight(connection, await runs.get(connection, child)))
    return sorted(tools)


def describe(tools: list[str]) -> str:
    """Return the sentence, with no full stop, for a run that waits for these tools to end."""
    if not tools:
        return "Cancelling, waiting for a worker to end the run"
    noun = "tool" if len(tools) == 1 else "tools"
    return f"Cancelling, waiting for the {noun} {', '.join(tools)}"
