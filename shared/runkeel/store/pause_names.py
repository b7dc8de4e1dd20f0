"""The names that can be paused. A pause of a misspelt one would be confirmed, and stop nothing."""

from collections.abc import Collection

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.pauses import Target
from runkeel.messages.reading import Rejected
from runkeel.store import agents, served_versions
from runkeel.store.dialects import upsert
from runkeel.store.tables import tool_names


async def add_tools(connection: AsyncConnection, names: Collection[str]) -> None:
    """Record that a worker has these tools, so that any worker takes a pause of one."""
    if names:
        rows = [{"name": name} for name in sorted(names)]  # One order prevents a deadlock.
        await connection.execute(upsert(connection, tool_names).on_conflict_do_nothing(), rows)


async def require_known(connection: AsyncConnection, target: Target) -> None:
    """Raise `Rejected` if no worker has had the target's agent, version or tool.

    The errors list no other names, which a user of one tenant may not be meant to know.
    """
    agent, version, tool = target.agent, target.agent_version, target.tool
    if agent and agent not in await agents.priced(connection):
        raise Rejected("unknown_agent", f"agent: no worker has had an agent {agent!r}")
    if version:
        # Its workers may all be down, and are to find the pause when they come back.
        served = await served_versions.read(connection, even_if_lapsed=True)
        if not any((each.agent, each.version) == (agent, version) for each in served):
            problem = f"agent_version: no worker serves the version {version!r}"
            raise Rejected("unknown_agent", problem)
    if tool and not await connection.scalar(select(tool_names).where(tool_names.c.name == tool)):
        raise Rejected("unknown_tool", f"tool: no worker has had a tool {tool!r}")
