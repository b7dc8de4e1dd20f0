"""Reading a file that a person hands over."""

import json
import sys
from pathlib import Path

from runkeel.errors import RunkeelError


def read_text(path: Path | None, max_bytes: int) -> str:
    """Return the text of a file, or with None that of standard input.

    It may be in any encoding that JSON and YAML allow: UTF-8, UTF-16 or UTF-32.
    """
    name, data = path or "standard input", read_bytes(path, max_bytes)
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise RunkeelError(f"{name}, line {line}: not UTF-8; save it as UTF-8") from None


def read_bytes(path: Path | None, max_bytes: int) -> bytes:
    """Return the content of a file, or with None that of standard input."""
    name = path or "standard input"
    try:
        data = _read_at_most(path, max_bytes + 1)
    except OSError as error:
        raise RunkeelError(f"cannot read {name}: {error.strerror}") from None
    if len(data) > max_bytes:
        raise RunkeelError(f"{name} is over {max_bytes >> 20} MiB")
    return data


def _read_at_most(path: Path | None, at_most: int) -> bytes:
    if path is not None:
        with path.open("rb") as file:
            return file.read(at_most)
    if sys.stdin is None:
        raise RunkeelError("standard input is closed")
    return sys.stdin.buffer.read(at_most)
