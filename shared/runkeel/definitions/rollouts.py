"""Checking that the versions of each agent fit together."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from runkeel.core.versions import Rollout
from runkeel.definitions.agent import Agent, label
from runkeel.errors import DefinitionError

_ROUNDING = 1e-9  # Shares such as 0.1 are not exact, and may still add up to 1.


def rollouts_of(agents: Iterable[Agent]) -> dict[str, Rollout]:
    """Return how the runs of each name are divided, or raise `DefinitionError`."""
    by_name: dict[str, list[Agent]] = defaultdict(list)
    for agent in agents:
        by_name[agent.name].append(agent)
    return {name: _rollout(name, versions) for name, versions in by_name.items()}


def _rollout(name: str, versions: Sequence[Agent]) -> Rollout:
    defaults = [agent for agent in versions if agent.share is None]
    if not defaults:
        raise DefinitionError(
            f"agent {name!r} has no default version: leave out share= on the one that is to take "
            "the rest of the runs"
        )
    if len(defaults) > 1:
        raise DefinitionError(
            f"agent {name!r} has more than one default version ({', '.join(map(label, defaults))}):"
            " give share= to all but one. With share=0 a version keeps only the runs that it has"
        )
    shares = {str(agent.version): agent.share for agent in versions if agent.share is not None}
    if (total := sum(shares.values())) > 1 + _ROUNDING:
        raise DefinitionError(
            f"agent {name!r}: the shares of its versions add up to {total:g}, which is more than 1"
        )
    return Rollout(name, defaults[0].version, shares)
