"""Printing and asking. Everything printed passes through here, so all of it stays text."""

import asyncio
import json
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from rich.console import Console
from rich.control import Control
from rich.segment import ControlType
from rich.text import Text

from runkeel.reports.text import json_escape, relative, respell

Part = str | tuple[str, str] | Text

# Results go to standard output. Progress and questions go to standard error.
out = Console(highlight=False, soft_wrap=True)
err = Console(highlight=False, soft_wrap=True, stderr=True)

_FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_STYLES = {
    **dict.fromkeys(("completed", "done", "approve", "answered"), "green"),
    **dict.fromkeys(("failed", "reject", "rejected"), "red"),
    **dict.fromkeys(("waiting", "open"), "yellow"),
    **dict.fromkeys(("cancelled", "expired", "withdrawn"), "magenta"),
    **dict.fromkeys(("queued", "running"), "cyan"),
}


def line(*parts: Part) -> Text:
    """One line, of text and (text, style) pairs. Control and invisible characters are escapes."""
    joined = Text()
    for part in parts:
        if isinstance(part, Text):
            joined.append_text(part)
        else:
            text, style = (part, "") if isinstance(part, str) else part
            joined.append(_escaped(text).replace("\n", "\\n").replace("\t", "\\t"), style)
    return joined


def _escaped(text: str) -> str:
    return respell(text, json_escape)


def say(console: Console, *parts: Part) -> None:
    console.print(line(*parts))


def complain(problem: str) -> None:
    first, *rest = problem.split("\n")
    say(err, ("runkeel: ", "bold red"), first)
    if rest:
        block(err, line("  "), "\n".join(rest))


def block(
    console: Console, margin: Text, text: str, style: str = "", first: Text | None = None
) -> None:
    """Each line starts with the margin, so no line of the text can pass for one of ours."""
    width = max(console.width - margin.cell_len, 20)
    rows: list[Text] = []
    for each in _escaped(text.replace("\r\n", "\n")).expandtabs(4).split("\n"):
        whole = Text(each, style)
        for row in whole.wrap(console, width, overflow="fold") if console.is_terminal else [whole]:
            row.rstrip()
            rows.append(Text.assemble(margin if rows else first or margin, row))
    console.print(Text("\n").join(rows))


def table(console: Console, headings: Sequence[str], rows: Iterable[Sequence[Part]]) -> None:
    """No cell is cut or folded, so ids can be copied. A heading that ends in `>` aligns right."""
    cells = [[line((h.rstrip(">").upper(), "dim")) for h in headings]]
    cells += [[line(cell) for cell in row] for row in rows]
    for column, heading in enumerate(headings):
        width = max(row[column].cell_len for row in cells)
        for row in cells:
            pad = row[column].pad_left if heading.endswith(">") else row[column].pad_right
            pad(width - row[column].cell_len)
    lines = [Text("  ").join(row) for row in cells]
    for each in lines:
        each.rstrip()
    console.print(Text("\n").join(lines))


def print_json(value: Any, *, one_line: bool = False) -> None:
    print(json.dumps(value, indent=None if one_line else 2), flush=True)


def cause(error: dict[str, Any], tenant: str) -> str:
    """Why a command was refused or a run failed."""
    unnamed = error["code"] == "unknown_tenant" and tenant == "default"
    return f"{error['code']}: {error['message']}" + "; name one with --tenant" * unnamed


def print_text(text: str) -> None:
    print(_escaped(text.replace("\r\n", "\n")), flush=True)


def status(word: str, detail: str | None = None) -> Text:
    return line((word, _STYLES.get(word, "")), (f" ({detail})" if detail else "", "dim"))


def money(usd: str | None, places: int = 2) -> str:
    if usd is None:
        return "no price"
    whole, _, fraction = usd.partition(".")
    return f"${whole}.{fraction:0<{places}}"


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def when(timestamp: str) -> str:
    return relative(datetime.fromisoformat(timestamp).timestamp() - time.time())


@contextmanager
def busy(console: Console, *parts: Part, shown: bool = True) -> Iterator[None]:
    """A line that is there only for the length of a wait, and only on a terminal."""
    if not (shown and console.is_terminal):
        yield
        return
    frame = _FRAMES[int(time.monotonic() * 8) % len(_FRAMES)]
    console.print(line((f"{frame} ", "cyan"), *parts), end="")
    try:
        yield
    finally:
        console.control(Control(ControlType.CARRIAGE_RETURN, (ControlType.ERASE_IN_LINE, 2)))


def can_ask() -> bool:
    return sys.platform != "win32" and all(x and x.isatty() for x in (sys.stdin, sys.stderr))


async def ask(prompt: str) -> str:
    """A line from the terminal, while other tasks go on. `EOFError` after Ctrl-D."""
    import termios

    # Whatever was typed before the question was shown is no answer to it.
    termios.tcflush(sys.stdin, termios.TCIFLUSH)
    err.print(line((prompt, "bold"), " "), end="")
    loop, typed = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(sys.stdin.fileno(), typed.set)
    try:
        await typed.wait()
    finally:
        loop.remove_reader(sys.stdin.fileno())
        if not typed.is_set():
            err.print()
    if not (answer := sys.stdin.readline()):
        err.print()
        raise EOFError
    return answer.strip()


async def confirm(question: str) -> bool:
    try:
        return (await ask(f"{question} [y/N]")).lower() in ("y", "yes")
    except EOFError:
        return False
