"""Credentials that a worker sends to another server, and keeps out of what comes back."""

import json
import re
from collections.abc import Mapping
from urllib.parse import quote

from runkeel.errors import DefinitionError

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_CREDENTIALS = ("authorization", "proxy-authorization", "cookie", "x-api-key", "api-key")


def text_values(where: str, given: Mapping[str, str]) -> dict[str, str]:
    """No message here shows a value."""
    if not isinstance(given, Mapping):
        raise DefinitionError(f"{where} must be a dict of text")
    for name, value in given.items():
        if not isinstance(value, str):
            raise DefinitionError(f"{where}: {name!r} must be text, not {type(value).__name__}")
    return dict(given)


def header_values(where: str, given: Mapping[str, str]) -> dict[str, str]:
    # A token that was read from a file usually ends in a newline.
    headers = {name: value.strip() for name, value in text_values(where, given).items()}
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name):
            raise DefinitionError(f"{where}: a header's name has no spaces or colons")
        if not (value.isascii() and value.isprintable()):
            raise DefinitionError(f"{where}: {name!r} must be one line of ASCII")
    return headers


def open_headers(where: str, given: Mapping[str, str]) -> dict[str, str]:
    headers = header_values(f"{where}: headers", given)
    for name in headers:
        if name.lower() in _CREDENTIALS:
            raise DefinitionError(f"{where}: pass {name!r} in secrets=, so that it is masked")
    return headers


class Mask:
    """Stars out secrets that a server repeats, as error messages often do."""

    def __init__(self, secrets: Mapping[str, str]) -> None:
        values = {value.strip() for value in secrets.values()}
        # The token of "Bearer TOKEN" and the values of "a=VALUE; b=VALUE" come back alone.
        parts = {part for value in values for part in re.split(r"[\s;=]+", value) if len(part) >= 8}
        forms = set()
        for value in (values | parts) - {""}:
            escaped = json.dumps(value)[1:-1]
            forms |= {value, escaped, escaped.replace("/", "\\/"), quote(value, safe="")}
        self._forms = sorted(forms, key=len, reverse=True)
        self.longest = max(map(len, forms), default=0)

    def __call__(self, text: str) -> str:
        """The text keeps its length, so a cut that is made later falls where it would have."""
        for form in self._forms:
            text = text.replace(form, "*" * len(form))
        return text
