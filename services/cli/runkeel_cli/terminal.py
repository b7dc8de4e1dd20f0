"""Printing. Everything passes through here, so no user's or model's text can drive the terminal."""

import json
import shlex
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any, Protocol

from rich.console import Console
from rich.control import Control
from rich.segment import ControlType
from rich.text import Text

from runkeel.reports.text import escape_hidden, relative

# A piece of a line: plain text, a pair of text and style, or text that is already safe.
Part = str | tuple[str, str] | Text

# Results go to standard output. Progress and questions go to standard error.
stdout = Console(highlight=False, soft_wrap=True)
stderr = Console(highlight=False, soft_wrap=True, stderr=True)

_SPINNER_FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_STATUS_STYLES = {
    **dict.fromkeys(("completed", "done", "approve", "answered"), "green"),
    **dict.fromkeys(("failed", "reject", "rejected"), "red"),
    **dict.fromkeys(("waiting", "open"), "yellow"),
    **dict.fromkeys(("cancelled", "expired", "withdrawn"), "magenta"),
    **dict.fromkeys(("queued", "running"), "cyan"),
}


class CodedError(Protocol):
    """Why a command was refused or a run failed, from an exception, an event or a story."""

    @property
    def code(self) -> str: ...

    @property
    def message(self) -> str: ...


def safe_line(*parts: Part) -> Text:
    """Join parts into one line, with escapes for line breaks and hidden characters."""
    joined = Text()
    for part in parts:
        if isinstance(part, Text):
            joined.append_text(part)
        else:
            text, style = (part, "") if isinstance(part, str) else part
            joined.append(escape_hidden(text).replace("\n", "\\n").replace("\t", "\\t"), style)
    return joined


def print_line(console: Console, *parts: Part) -> None:
    console.print(safe_line(*parts))


def print_error(problem: str) -> None:
    first_line, *other_lines = problem.split("\n")
    print_line(stderr, ("runkeel: ", "bold red"), first_line)
    if other_lines:
        print_block(stderr, safe_line("  "), "\n".join(other_lines))


def print_block(
    console: Console, margin: Text, text: str, style: str = "", first_margin: Text | None = None
) -> None:
    """Print text with a margin before every line, so that none can pass for one of ours."""
    console.print(Text("\n").join(block_rows(console, margin, text, style, first_margin)))


def block_rows(
    console: Console, margin: Text, text: str, style: str = "", first_margin: Text | None = None
) -> list[Text]:
    """Return the rows that `print_block` prints."""
    width = max(console.width - margin.cell_len, 20)
    rows: list[Text] = []
    for line in _safe_text(text).expandtabs(4).split("\n"):
        styled = Text(line, style)
        wrapped = styled.wrap(console, width, overflow="fold") if console.is_terminal else [styled]
        for row in wrapped:
            row.rstrip()
            row_margin = first_margin if first_margin and not rows else margin
            rows.append(Text.assemble(row_margin, row))
    return rows


def print_table(console: Console, headings: Sequence[str], rows: Iterable[Sequence[Part]]) -> None:
    """Print a table in which no cell is cut or folded, so that ids can be copied.

    A column whose heading ends in `>` is aligned to the right.
    """
    cells = [[safe_line((heading.rstrip(">").upper(), "dim")) for heading in headings]]
    cells += [[safe_line(cell) for cell in row] for row in rows]
    for index, heading in enumerate(headings):
        column = [row[index] for row in cells]
        width = max(cell.cell_len for cell in column)
        for cell in column:
            pad = cell.pad_left if heading.endswith(">") else cell.pad_right
            pad(width - cell.cell_len)
    lines = [Text("  ").join(row) for row in cells]
    for line in lines:
        line.rstrip()
    console.print(Text("\n").join(lines))


def print_json(value: Any, *, one_line: bool = False) -> None:
    """Print JSON in ASCII. A `Reportable`, at any depth, is printed in its JSON form."""
    indent = None if one_line else 2
    print(json.dumps(value, indent=indent, default=lambda item: item.as_json()), flush=True)


def print_text(text: str) -> None:
    """Print a result as it is, but for its hidden characters."""
    print(_safe_text(text), flush=True)


def _safe_text(text: str) -> str:
    return escape_hidden(text.replace("\r\n", "\n"))


@contextmanager
def spinner(console: Console, *parts: Part, shown: bool = True) -> Iterator[None]:
    """Show a line for as long as the block lasts, and only on a terminal."""
    if not (shown and console.is_terminal):
        yield
        return
    console.print(spinner_line(*parts), end="")
    try:
        yield
    finally:
        console.control(Control(ControlType.CARRIAGE_RETURN, (ControlType.ERASE_IN_LINE, 2)))


def spinner_line(*parts: Part) -> Text:
    frame = _SPINNER_FRAMES[int(time.monotonic() * 8) % len(_SPINNER_FRAMES)]
    return safe_line((f"{frame} ", "cyan"), *parts)


def describe_error(error: CodedError, tenant: str) -> str:
    """Return an error's code and message, with a hint if a tenant should have been named."""
    description = f"{error.code}: {error.message}"
    if error.code == "unknown_tenant" and tenant == "default":
        return f"{description}; name one with --tenant"
    return description


def shell_ids(tenant: str, run_id: str, *more: str) -> str:
    """Return the arguments that name a run, quoted so that they can be pasted into a shell."""
    words = [] if tenant == "default" else [f"--tenant={tenant}"]
    if run_id.startswith("-"):  # It would be taken for a flag.
        words.append("--")
    return shlex.join([*words, run_id, *more])


def status_label(status: str, detail: str | None = None) -> Text:
    """Return a run's status or a wait's verdict in its colour, with any detail in brackets."""
    in_brackets = f" ({detail})" if detail else ""
    return safe_line((status, _STATUS_STYLES.get(status, "")), (in_brackets, "dim"))


def money(usd: str | None, places: int = 2) -> str:
    """Return an amount with at least so many decimal places. It is never rounded."""
    if usd is None:
        return "no price"
    whole, _, fraction = usd.partition(".")
    return f"${whole}.{fraction:0<{places}}"


def count(number: int, noun: str, plural: str | None = None) -> str:
    """Return a number with its noun, such as `1 step` or `2,000 tokens`."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {plural or noun + 's'}"


def from_now(timestamp: str) -> str:
    """Return a time as its distance from now, such as `2 h ago`."""
    return relative(datetime.fromisoformat(timestamp).timestamp() - time.time())
