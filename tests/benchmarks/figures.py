"""Samples turned into medians and ratios, and the way that those are written."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

from tests.benchmarks.peers import PEERS


class NotMeasured(Exception):
    """A figure needs a workload or a peer that was left out."""


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 or value == int(value) else f"{value:.3g}"


def spread(values: list[float]) -> str:
    """Return the median, followed by the lowest and highest value where they differ."""
    low, high = number(min(values)), number(max(values))
    return number(median(values)) + (f" ({low} to {high})" if low != high else "")


def label(system: str) -> str:
    return PEERS[system].label if system in PEERS else system


def divide_pairs(values: list[float], bases: list[float]) -> list[float]:
    """Return a ratio for each round, of two samples that were taken in that round."""
    return [value / base for value, base in zip(values, bases, strict=True)]


@dataclass
class Figures:
    """Samples by load and system, in the order of their rounds, and statistics over them."""

    results: dict

    def values(self, load: str, name: str, system: str = "runkeel") -> list[float]:
        if not (samples := self.results.get(load, {}).get(system)):
            raise NotMeasured
        return [sample[name] for sample in samples]

    def median(self, load: str, name: str, system: str = "runkeel") -> float:
        return median(self.values(load, name, system))

    def spread(self, load: str, name: str, system: str = "runkeel", per: float = 1) -> str:
        return spread([value / per for value in self.values(load, name, system)])

    def against_load(self, name: str, load: str, base: str) -> list[float]:
        return divide_pairs(self.values(load, name), self.values(base, name))

    def against_peer(self, load: str, name: str, peer: str) -> list[float]:
        return divide_pairs(self.values(load, name), self.values(load, name, peer))

    def against_durable(self, load: str, name: str, best: Callable) -> list[float]:
        """Return runkeel's ratios to the durable peer that has the best median."""
        peers = [each for each in self.systems(load) if each in PEERS and PEERS[each].durable]
        if not peers:
            raise NotMeasured
        rival = best(peers, key=lambda peer: self.median(load, name, peer))
        return self.against_peer(load, name, rival)

    def systems(self, load: str) -> list[str]:
        return list(self.results.get(load, {}))


def markdown(*tables: list[list[str]]) -> str:
    def lines(head: list[str], *rows: list[str]) -> str:
        return "".join(f"| {' | '.join(row)} |\n" for row in (head, ["---"] * len(head), *rows))

    return "\n".join(lines(*table) for table in tables if len(table) > 1)
