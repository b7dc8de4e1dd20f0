"""Merging the fragments of a streamed message into the whole of it.

Servers add fields of their own, such as reasoning and its signature, and want them back as an
unstreamed reply would have had them. So a field is merged by its form, whatever its name.
"""

import json
from io import StringIO
from typing import Any

from runkeel.core.jsontext import Json

# The texts that come piece by piece. Any other comes whole, and may be repeated in every chunk.
_WRITTEN_IN_PIECES = frozenset(
    {"content", "refusal", "arguments", "text", "summary", "thinking"}
    | {"reasoning", "reasoning_content", "reasoning_text"}
)
# The items of a list that come piece by piece: OpenRouter's, and LiteLLM's for Claude.
_BLOCKS_IN_PIECES = ("reasoning.text", "reasoning.summary", "thinking")


def merge(whole: Json, fragment: Json) -> None:
    """Add a fragment to what has come so far. A text in pieces is kept as a `StringIO`."""
    for name, value in fragment.items():
        earlier = whole.get(name)
        if value is None or (earlier is not None and not value):
            continue
        if isinstance(value, str) and name in _WRITTEN_IN_PIECES:
            if not isinstance(earlier, StringIO):
                earlier = whole[name] = StringIO()
            earlier.write(value)
        elif isinstance(value, dict):
            if not isinstance(earlier, dict):
                earlier = whole[name] = {}
            merge(earlier, value)
        elif isinstance(value, list):
            if not isinstance(earlier, list):
                earlier = whole[name] = []
            _extend(earlier, value)
        else:
            whole[name] = value


def joined(value: Any) -> Any:
    """Return a merged field's value, which for a text in pieces is the text so far."""
    return value.getvalue() if isinstance(value, StringIO) else value


def encode_joined(body: Json) -> bytes:
    """Return a merged body as JSON.

    It is written in ASCII, so the halves of a surrogate pair that came in two chunks are read back
    as one character.
    """
    return json.dumps(body, default=StringIO.getvalue, separators=(",", ":")).encode()


def _extend(items: list[Any], fragments: list[Any]) -> None:
    for fragment in fragments:
        if not isinstance(fragment, dict) or fragment.get("type") not in _BLOCKS_IN_PIECES:
            items.append(fragment)
            continue
        if not items or not _continues(items[-1], fragment):
            items.append({})
        merge(items[-1], fragment)


def _continues(block: Any, fragment: Json) -> bool:
    """Return whether a fragment is more of a block. A signature is the last part of its block."""
    if not isinstance(block, dict) or block.get("signature"):
        return False
    return all(block.get(name) == fragment.get(name) for name in ("type", "index"))
