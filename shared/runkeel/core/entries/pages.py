"""Pages: the entries of one commit, as the JSON text that is stored.

The `Client` of release 0.1.0 reads the journal of a finished run itself, and raises on a kind or a
field that it does not know. It has to keep working. So whatever came after the first format is
stored inside a *wrapper*, which is an entry of the first format that changes nothing in a run.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress

import pydantic_core

from runkeel.core.entries.base import ENTRY_TYPES, FIRST_JOURNAL_VERSION, Entry
from runkeel.core.jsontext import Json, dumps
from runkeel.core.typed_json import from_json, to_json

# A real refusal always names its command, so the empty name marks a wrapper.
_WRAPPER = {"kind": "refused", "command": "", "code": "", "message": ""}


def encode_page(entries: Iterable[Entry]) -> str:
    """Return the text that stores some entries. Their values must be plain JSON."""
    items = [item for entry in entries for item in _stored_items(entry)]
    with suppress(pydantic_core.PydanticSerializationError):
        page = pydantic_core.to_json(items, ensure_ascii=True).decode()
        if "NaN" not in page and "Infinity" not in page:
            return page
    # The standard library is slower, but it accepts lone surrogates and refuses those two numbers.
    return dumps(items)


def decode_page(page: str) -> list[Entry]:
    """Return a page's entries, or raise `ValueError` if this release cannot read one."""
    entries = []
    added_fields: Json = {}
    for item in json.loads(page):
        contents = item["ids"] if item.get("command") == "" else item
        if "kind" in contents:
            entries.append(entry_from_json(contents | added_fields))
            added_fields = {}
        else:
            added_fields = contents
    return entries


def page_version(entries: Iterable[Entry]) -> int:
    """Return the oldest journal version whose workers can read all of these entries."""
    return max((entry.version for entry in entries), default=FIRST_JOURNAL_VERSION)


def entry_as_json(entry: Entry) -> Json:
    return {"kind": entry.kind, **to_json(entry)}


def entry_from_json(stored: Json) -> Entry:
    fields = dict(stored)
    kind = fields.pop("kind")
    if kind not in ENTRY_TYPES:
        raise ValueError(f"the journal has an entry of the unknown kind {kind!r}")
    return from_json(ENTRY_TYPES[kind], fields)


def _stored_items(entry: Entry) -> Iterator[Json]:
    """Yield a new kind in a wrapper, and an old kind after a wrapper with its new fields."""
    stored = entry_as_json(entry)
    if entry.is_hidden_from_first_release:
        yield _WRAPPER | {"at": entry.at, "ids": stored}
        return
    added_fields = {name: stored.pop(name) for name in entry.added_fields if name in stored}
    if added_fields:
        yield _WRAPPER | {"at": entry.at, "ids": added_fields}
    yield stored
