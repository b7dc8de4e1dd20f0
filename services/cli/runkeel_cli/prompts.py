"""Asking the person at the terminal for a line of text, a choice, or a yes."""

import asyncio
import sys

from runkeel_cli.terminal import safe_line, stderr


def can_ask() -> bool:
    """Return whether a person is there to see a question and to type an answer."""
    if sys.platform == "win32":
        return False
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr))


async def ask(prompt: str) -> str:
    """Read a line from the terminal, while other tasks go on. Ctrl-D raises `EOFError`."""
    import termios  # Windows has no such module.

    # Whatever was typed before the question was shown is no answer to it.
    termios.tcflush(sys.stdin, termios.TCIFLUSH)
    stderr.print(safe_line((prompt, "bold"), " "), end="")
    loop = asyncio.get_running_loop()
    line_is_ready = asyncio.Event()
    loop.add_reader(sys.stdin.fileno(), line_is_ready.set)
    try:
        await line_is_ready.wait()
    finally:
        loop.remove_reader(sys.stdin.fileno())
        if not line_is_ready.is_set():  # Cancelled, so nobody has ended the prompt's line.
            stderr.print()
    answer = sys.stdin.readline()
    if not answer:
        stderr.print()
        raise EOFError
    return answer.strip()


async def confirm(question: str) -> bool:
    """Ask a question to which anything but a yes is a no."""
    try:
        return (await ask(f"{question} [y/N]")).lower() in ("y", "yes")
    except EOFError:
        return False


async def choose(question: str, *choices: str) -> str | None:
    """Ask until one of the choices, or its first letter, is typed. Return None for "skip"."""
    choices = (*choices, "skip")
    offered = ", ".join(f"[{choice[0]}]{choice[1:]}" for choice in choices)
    while True:
        typed = (await ask(f"{question} {offered}:")).lower()
        for choice in choices:
            if typed in (choice, choice[0]):
                return None if choice == "skip" else choice
