"""A bar chart's geometry, in percent, so that it fits any width and its text keeps its size."""

from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

_GAP = 0.22  # Of a column's width.
_LABELS = 5
_LEAST_HEIGHT = 0.8  # One failure among a million runs still shows.


class Bar(NamedTuple):
    series: str
    x: float
    y: float
    width: float
    height: float
    title: str


class Chart(NamedTuple):
    bars: list[Bar]
    levels: list[tuple[float, str]]
    labels: list[tuple[float, str]]


def bar_chart(
    labels: Sequence[str],
    series: Mapping[str, Sequence[Decimal]],
    write: Callable[[Decimal], str],
    least_step: Decimal,
) -> Chart:
    """Stacks the series, the first at the bottom."""
    columns = list(zip(*series.values(), strict=True))
    step = _round_up(max(max(sum(column, Decimal()) for column in columns) / 4, least_step))
    width = 100 / len(labels)
    bars = []
    for index, (label, column) in enumerate(zip(labels, columns, strict=True)):
        top = 100.0
        for name, value in zip(series, column, strict=True):
            if value:
                height = max(float(value / step) * 25, _LEAST_HEIGHT)
                top -= height
                x, title = (index + _GAP / 2) * width, f"{label}: {write(value)} {name}"
                bars.append(Bar(name, x, top, width * (1 - _GAP), height, title))
    every = -(-len(labels) // _LABELS)
    marked = range(len(labels) - 1, -1, -every)
    return Chart(
        bars,
        [(100 - 25 * n, write(step * n)) for n in range(5)],
        [((index + 0.5) * width, labels[index]) for index in marked],
    )


def _round_up(value: Decimal) -> Decimal:
    unit = Decimal(10) ** value.adjusted()
    return next(unit * factor for factor in (1, 2, 3, 5, 10) if unit * factor >= value)
