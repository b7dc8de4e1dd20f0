"""Adding up groups of model calls and of ended runs, so that every table agrees with its total."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

from runkeel.core.status import Status
from runkeel.store.usage import BudgetBalance, Dimension, EndedRuns, Spending
from runkeel_console.text import needs_four_places

Group = Spending | EndedRuns


@dataclass
class Sum:
    """The runs that ended, and what was spent, in some groups."""

    ended: int = 0
    completed: int = 0
    failed: int = 0
    cancelled: int = 0
    steps: int = 0
    tokens: int = 0
    priced_usd: Decimal = Decimal()
    has_priced_calls: bool = False
    unpriced_calls: int = 0
    estimated_calls: int = 0
    credited_usd: Decimal = Decimal()

    @property
    def cost_usd(self) -> Decimal | None:
        """As in `runkeel usage`: without the unpriced calls, and None if there are no others."""
        return None if self.unpriced_calls and not self.has_priced_calls else self.priced_usd

    def add(self, group: Group) -> None:
        """Add a group. One of ended runs has to be labelled with their status."""
        if isinstance(group, EndedRuns):
            status = group.labels[Dimension.STATUS]
            self.ended += group.runs
            self.completed += group.runs if status == Status.COMPLETED else 0
            self.failed += group.runs if status == Status.FAILED else 0
            self.cancelled += group.runs if status == Status.CANCELLED else 0
            return
        self.steps += group.steps
        self.tokens += group.input_tokens + group.output_tokens
        self.priced_usd += Decimal(group.cost_usd or 0)
        self.has_priced_calls |= group.cost_usd is not None
        self.unpriced_calls += group.unpriced_calls
        self.estimated_calls += group.estimated_calls
        self.credited_usd += Decimal(group.credited_usd)


def total_of(groups: Iterable[Group]) -> Sum:
    total = Sum()
    for group in groups:
        total.add(group)
    return total


def sums_by(dimension: Dimension, groups: Iterable[Group]) -> defaultdict[str, Sum]:
    """Return a sum for each label of a dimension. Any other label gets an empty one."""
    sums: defaultdict[str, Sum] = defaultdict(Sum)
    for group in groups:
        sums[group.labels[dimension]].add(group)
    return sums


def need_four_places(rows: Iterable[tuple[str, Sum]]) -> bool:
    """Return whether a table's costs need four decimal places for their points to line up."""
    return any(needs_four_places(each.priced_usd) for _, each in rows)


def share_used(budget: BudgetBalance) -> float:
    """Return the part of a budget that is spent or reserved, from 0 to 1."""
    whole = Decimal(budget.budget_usd)
    return float(1 - Decimal(budget.left_usd) / whole) if whole else 1
