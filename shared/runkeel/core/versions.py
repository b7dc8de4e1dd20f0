"""Versions of an agent: how one is named, and which of them a new run gets."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from runkeel.core.jsontext import digest

NO_PIN = ""  # Of a run with no version, which any worker that has its agent may claim.

_DIGITS_OF_A_DRAW = 12


def label_of(agent: str, version: str | None) -> str:
    """Return the name of one version of an agent, such as `support@v2`."""
    return agent if version is None else f"{agent}@{version}"


def pin_of(agent: str, version: str | None) -> str:
    """Return what a worker has to serve if it is to carry on a run of this version."""
    return NO_PIN if version is None else label_of(agent, version)


def parts_of(pin: str) -> tuple[str, str]:
    """Return the agent and the version in a pin."""
    agent, _, version = pin.partition("@")
    return agent, version


@dataclass(frozen=True)
class Rollout:
    """How one worker divides an agent's new runs between its versions."""

    agent: str
    default: str | None = None  # The version that takes the rest. It need not have a name.
    shares: Mapping[str, float] = field(default_factory=dict)

    def draw(self, tenant: str, key: str) -> str | None:
        """Return the version for a new run or session, whose id is `key`.

        A key always falls on the same point between 0 and 1. So workers with the same shares
        agree, and raising an agent's only share takes no key away from that version.
        """
        if not self.shares:
            return self.default
        digits = digest([tenant, self.agent, key])[:_DIGITS_OF_A_DRAW]
        point = int(digits, 16) / 16**_DIGITS_OF_A_DRAW
        for version, share in sorted(self.shares.items()):
            if point < share:
                return version
            point -= share
        return self.default
