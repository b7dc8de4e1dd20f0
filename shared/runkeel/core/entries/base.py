"""What all journal entries have in common, and how an entry class is declared."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, ClassVar, TypeVar, dataclass_transform

from pydantic import ConfigDict

from runkeel.core.typed_json import stored_name

# The newest format that this release reads and writes.
JOURNAL_VERSION = 2
FIRST_JOURNAL_VERSION = 1


@dataclass(kw_only=True)
class Entry:
    """One fact in a run's journal.

    A released entry keeps its `kind` and the stored names of its fields for ever. It only gains
    fields that have a default, and each of those is listed in `added_fields`. A value inside an
    entry, such as its request, gains no field, because no version would be raised for it.
    """

    __pydantic_config__ = ConfigDict(extra="forbid")

    kind: ClassVar[str]
    # The journal version that brought this kind, and that of each field which came after it.
    added_in: ClassVar[int]
    added_fields: ClassVar[Mapping[str, int]] = {}

    at: int = 0  # When it was written. It rises strictly within a journal.

    @property
    def version(self) -> int:
        """The oldest journal version whose workers can read this entry."""
        version = self.added_in
        for name, added_in in self.added_fields.items():
            if added_in > version and getattr(self, name) != getattr(type(self), name):
                version = added_in
        return version

    @property
    def is_hidden_from_first_release(self) -> bool:
        """Whether the `Client` of release 0.1.0 must pass over this entry, as `pages` explains."""
        return self.added_in > FIRST_JOURNAL_VERSION


@dataclass(kw_only=True)
class CallEntry(Entry):
    """An entry about one tool call."""

    call_id: Annotated[str, stored_name("call")]


ENTRY_TYPES: dict[str, type[Entry]] = {}

DeclaredEntry = TypeVar("DeclaredEntry", bound=Entry)


@dataclass_transform(kw_only_default=True)
def stored_as(
    kind: str, *, added_in: int = FIRST_JOURNAL_VERSION
) -> Callable[[type[DeclaredEntry]], type[DeclaredEntry]]:
    """Make a dataclass of an entry class, and state the kind under which it is stored."""

    def declare(entry_type: type[DeclaredEntry]) -> type[DeclaredEntry]:
        assert kind not in ENTRY_TYPES, f"two entries are stored as {kind!r}"
        entry_type.kind = kind
        entry_type.added_in = added_in
        ENTRY_TYPES[kind] = entry_type
        return dataclass(kw_only=True)(entry_type)

    return declare
