"""Hiding credentials in text that comes back from another server.

Servers often repeat a credential in an error message, which would then reach the journal, an
event or a model.
"""

import json
import re
from collections.abc import Iterable
from urllib.parse import quote

# A shorter piece of a value, such as "Bearer", is likely to be an ordinary word.
_SHORTEST_PIECE = 8
_PIECE_SEPARATORS = re.compile(r"[\s;=]+")


class SecretMask:
    """The spellings in which some secrets may come back, and two ways to hide them.

    Args:
        secrets: Values that are known to be secret. Each is hidden whole, however short it is,
            and so are its long pieces.
        may_hold_secrets: Values that may be harmless, such as any header. Only their long pieces
            are hidden.
    """

    def __init__(self, secrets: Iterable[str] = (), may_hold_secrets: Iterable[str] = ()) -> None:
        hidden = {secret.strip() for secret in secrets} - {""}
        for value in [*hidden, *may_hold_secrets]:
            hidden |= _long_pieces(value)
        spellings = {spelling for value in hidden for spelling in _spellings(value)}
        # Longest first, or hiding a piece would leave the rest of its value in view.
        self._spellings = sorted(spellings, key=len, reverse=True)
        self.longest = max(map(len, spellings), default=0)

    def star_out(self, text: str) -> str:
        """Replace each secret with as many stars, so a later cut falls where it would have."""
        for spelling in self._spellings:
            text = text.replace(spelling, "*" * len(spelling))
        return text

    def redact(self, text: str) -> str:
        """Replace each secret with `[secret]`."""
        for spelling in self._spellings:
            text = text.replace(spelling, "[secret]")
        return text


def _long_pieces(value: str) -> set[str]:
    """Return what may come back alone: the token of "Bearer TOKEN", or a cookie's value."""
    pieces = [*value.split(), *_PIECE_SEPARATORS.split(value)]
    return {piece for piece in pieces if len(piece) >= _SHORTEST_PIECE}


def _spellings(value: str) -> set[str]:
    """Return a value as it is, as JSON writes it, and as a URL does."""
    in_json = json.dumps(value)[1:-1]
    in_url = quote(value, safe="", errors="replace")
    return {value, in_json, in_json.replace("/", "\\/"), in_url}
