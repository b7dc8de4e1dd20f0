"""A what-if beside its original, in two columns of a terminal."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest

from rich.console import Console
from rich.text import Text

from runkeel.core.versions import label_of
from runkeel.reports.comparison import Comparison
from runkeel.reports.moments import Moment
from runkeel.reports.story import Story
from runkeel.reports.text import text_or_json, visible_json
from runkeel_cli.terminal import count, money, print_line, safe_line
from runkeel_cli.views.story import mark_of, run_status, shorten

_NARROWEST_COLUMN = 20
_DIVIDER = " │ "
_MARGIN = "┆ "  # Before each line of a model's or a tool's text, so that none passes for ours.


def print_comparison(console: Console, comparison: Comparison, *, full: bool) -> None:
    columns = _Columns(console, full=full)
    original, what_if = comparison.original, comparison.what_if
    columns.print(columns.heading("Original", original), columns.heading("What if", what_if))
    for pair in comparison.steps:
        likeness = pair.likeness_in_words
        title = f"Step {pair.step}: {likeness}" if likeness else f"Step {pair.step}"
        columns.print_rule(title, "yellow" if pair.differs else "dim")
        columns.print(columns.moments(pair.original), columns.moments(pair.what_if))
    columns.print_rule("Outcome", "dim")
    columns.print(columns.outcome(original), columns.outcome(what_if))
    console.print()
    print_line(console, (comparison.summary, "bold"))


class _Columns:
    """Folds text into rows that are half as wide as the terminal, and prints them in pairs."""

    def __init__(self, console: Console, *, full: bool) -> None:
        self._console = console
        self._full = full
        self._width = max((console.width - len(_DIVIDER)) // 2, _NARROWEST_COLUMN)

    def print(self, left: Iterable[Text], right: Iterable[Text]) -> None:
        for ours, theirs in zip_longest(left, right, fillvalue=Text()):
            padding = " " * (self._width - ours.cell_len)
            row = Text.assemble(ours, padding, (_DIVIDER, "dim"), theirs)
            row.rstrip()
            self._console.print(row)

    def print_rule(self, title: str, style: str) -> None:
        print_line(
            self._console, (f"── {title} ".ljust(2 * self._width + len(_DIVIDER), "─"), style)
        )

    def heading(self, title: str, story: Story) -> Iterator[Text]:
        agent = label_of(story.agent, story.agent_version)
        yield from self._line(safe_line((title, "bold"), f", as {agent}"))
        yield from self._line(safe_line((story.run_id, "dim")))

    def moments(self, moments: Iterable[Moment]) -> Iterator[Text]:
        for moment in moments:
            symbol, style = mark_of(moment)
            yield from self._line(safe_line((f"{symbol} {moment.headline}", style)))
            if moment.arguments not in (None, {}):
                yield from self._block(visible_json(moment.arguments))
            if moment.text:
                yield from self._block(moment.text)

    def outcome(self, story: Story) -> Iterator[Text]:
        totals = f" · {count(story.usage.steps, 'step')} · {money(story.usage.cost_usd)}"
        yield from self._line(safe_line(run_status(story), totals))
        if story.error:
            yield from self._block(story.error.message)
        elif story.output is not None:
            yield from self._block(text_or_json(story.output))

    def _line(self, line: Text) -> Iterable[Text]:
        return self._fold(line, self._width)

    def _block(self, text: str) -> Iterator[Text]:
        shown = shorten(text, self._full, "compare")
        for line in shown.replace("\r\n", "\n").expandtabs(4).split("\n"):
            for row in self._fold(safe_line(line), self._width - len(_MARGIN)):
                yield Text.assemble((_MARGIN, "dim"), row)

    def _fold(self, line: Text, width: int) -> Iterable[Text]:
        return line.wrap(self._console, width, overflow="fold", no_wrap=False)
