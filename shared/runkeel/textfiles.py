"""Reading a file that a person hands over."""

import json
import sys
from contextlib import nullcontext
from pathlib import Path

from runkeel.errors import RunkeelError


def read_text(path: Path | None, max_bytes: int) -> str:
    """A file, or with None standard input, in any encoding that JSON and YAML may have."""
    name = path or "standard input"
    if path is None and sys.stdin is None:
        raise RunkeelError("standard input is closed")
    try:
        with path.open("rb") if path else nullcontext(sys.stdin.buffer) as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise RunkeelError(f"cannot read {name}: {error.strerror}") from None
    if len(data) > max_bytes:
        raise RunkeelError(f"{name} is over {max_bytes >> 20} MiB")
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        number = data.count(b"\n", 0, error.start) + 1
        raise RunkeelError(f"{name}, line {number}: not UTF-8; save it as UTF-8") from None
