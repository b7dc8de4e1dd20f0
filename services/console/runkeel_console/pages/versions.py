"""The versions of each agent side by side: how their runs end, and what those take."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from starlette.responses import Response

from runkeel.store import served_versions, version_figures
from runkeel.store.served_versions import ServedVersion
from runkeel.store.version_figures import VersionFigures
from runkeel_console.context import PageContext
from runkeel_console.periods import chosen_window


class VersionRow(NamedTuple):
    """All that the page says of one version."""

    figures: VersionFigures
    served: ServedVersion | None  # None if no worker serves it, or if it has no name.
    open_runs: int


async def show_versions(ctx: PageContext) -> Response:
    window = chosen_window(ctx)
    tenants = ctx.selected_tenants()
    async with ctx.snapshot() as connection:
        ended = await version_figures.compare(connection, tenants, since=window.since)
        open_runs = await version_figures.open_runs(connection, tenants)
        served = await served_versions.read(connection)
    return await ctx.render(
        "versions.html",
        window=window,
        agents=_rows_by_agent(ended, open_runs, served),
    )


def _rows_by_agent(
    ended: Sequence[VersionFigures],
    open_runs: Mapping[tuple[str, str], int],
    served: Sequence[ServedVersion],
) -> dict[str, list[VersionRow]]:
    """Return rows only for agents that have runs here, since others may be another tenant's."""
    figures = {(each.agent, each.agent_version or ""): each for each in ended}
    agents = {agent for agent, _ in (*figures, *open_runs)}
    serving = {(each.agent, each.version): each for each in served if each.agent in agents}
    rows: dict[str, list[VersionRow]] = defaultdict(list)
    for key in sorted({*figures, *open_runs, *serving}):
        agent, version = key
        its_figures = figures.get(key) or VersionFigures(agent=agent, agent_version=version)
        rows[agent].append(VersionRow(its_figures, serving.get(key), open_runs.get(key, 0)))
    return rows
