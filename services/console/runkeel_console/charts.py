"""A bar chart's geometry, in percent, so that it fits any width and its text keeps its size."""

import math
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

_GAP = 0.22  # Between two columns, as a share of a column's width.
_MOST_COLUMN_LABELS = 5
_GRID_STEPS = 4
_STEP_HEIGHT = 100 // _GRID_STEPS
_LEAST_BAR_HEIGHT = 0.8  # So that one failure among a million runs still shows.


class Bar(NamedTuple):
    """One rectangle: the part of a column that belongs to one series. `y` is its top."""

    series: str
    x: float
    y: float
    width: float
    height: float
    title: str


class Tick(NamedTuple):
    """A label at a position along an axis."""

    position: float
    label: str


class Chart(NamedTuple):
    """All that the template draws."""

    bars: list[Bar]
    grid_lines: list[Tick]
    column_labels: list[Tick]


def bar_chart(
    labels: Sequence[str],
    series: Mapping[str, Sequence[Decimal]],
    *,
    format_value: Callable[[Decimal], str],
    least_step: Decimal,
) -> Chart:
    """Lay out a column for each label, with the series stacked and the first at the bottom.

    Two grid lines are at least `least_step` apart.
    """
    columns = list(zip(*series.values(), strict=True))
    tallest = max(sum(column, Decimal()) for column in columns)
    step = _next_round_number(max(tallest / _GRID_STEPS, least_step))
    column_width = 100 / len(labels)
    bars = []
    for index, (label, column) in enumerate(zip(labels, columns, strict=True)):
        top = 100.0
        for name, value in zip(series, column, strict=True):
            if not value:
                continue
            height = max(float(value / step) * _STEP_HEIGHT, _LEAST_BAR_HEIGHT)
            top -= height
            bar = Bar(
                series=name,
                x=(index + _GAP / 2) * column_width,
                y=top,
                width=column_width * (1 - _GAP),
                height=height,
                title=f"{label}: {format_value(value)} {name}",
            )
            bars.append(bar)
    # Counted from the right, so that the latest column always has a label.
    labelled = range(len(labels) - 1, -1, -math.ceil(len(labels) / _MOST_COLUMN_LABELS))
    return Chart(
        bars=bars,
        grid_lines=[
            Tick(100 - _STEP_HEIGHT * steps, format_value(step * steps))
            for steps in range(_GRID_STEPS + 1)
        ],
        column_labels=[Tick((index + 0.5) * column_width, labels[index]) for index in labelled],
    )


def _next_round_number(value: Decimal) -> Decimal:
    """Round up to 1, 2, 3 or 5 times a power of ten."""
    unit = Decimal(10) ** value.adjusted()
    return next(unit * factor for factor in (1, 2, 3, 5, 10) if unit * factor >= value)
