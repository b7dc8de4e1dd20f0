"""From any Python value to JSON data that keeps its names.

Nothing here asks an object for more than it already holds: no property is read, and nothing is
loaded from a database. What cannot be written becomes a notice in its own place, so the rest of
the result is still of use.
"""

import dataclasses
import inspect
import math
import re
import time
from collections import UserString
from collections.abc import AsyncIterable, Iterable, Iterator, Mapping, Sequence, Set, ValuesView
from enum import Enum
from types import GeneratorType, MemberDescriptorType, SimpleNamespace
from typing import Any, NamedTuple

import sqlalchemy
from pydantic_core import to_jsonable_python
from sqlalchemy.engine import CursorResult

from runkeel.core.jsontext import MAX_DEPTH, as_text
from runkeel.store.dialects.driver_rows import is_driver_row

HIDDEN = "[hidden]"
NOT_LOADED = "[not loaded]"

_SECRET_NAME = re.compile(
    r"passw(or)?d|passphrase|secret(?!ar)|credential|authorization$|cookies?$"
    r"|(api|access|private|signing|encryption)[_-]?key|(?<!page)(?<!page_)token$|token[_-]?hash"
    r"|(^|_)(pwd|pin|salt|auth|dsn|cvv|cvc)$",
    re.IGNORECASE,
)
_MEMORY_ADDRESS = re.compile(r" at 0x[0-9a-f]+", re.IGNORECASE)
# A query that has not run. Reading it would use a connection that the tool has given back.
_QUERY_CLASSES = ("sqlalchemy.orm.query.Query", "django.db.models.query.QuerySet")
_SQLALCHEMY_ROWS = (sqlalchemy.Result, sqlalchemy.ScalarResult, sqlalchemy.MappingResult)


class Unwritable(Exception):
    """A value has no form as data."""


class _Record(NamedTuple):
    """The names and values that were found in a row or an object."""

    fields: Iterable[tuple[Any, Any]]


class DataWriter:
    """Turns one result into JSON data.

    It stops after `most_values`, because an iterator or a graph of objects can be endless.
    `stopped_early` then says so. If an iterator raises, or is still being read at `deadline` on
    the monotonic clock, `iterator_error` has the exception.
    """

    def __init__(self, most_values: int, deadline: float = math.inf) -> None:
        self.stopped_early = False
        self.iterator_error: BaseException | None = None
        self._deadline = deadline
        self._values_left = most_values
        self._ancestors: set[int] = set()
        # By `id`. The objects are held so that no id is used twice.
        self._entities_seen: dict[int, object] = {}

    def write(self, value: Any, hides_secrets: bool = False) -> Any:
        """Return a value as data, or raise if it has no such form.

        `hides_secrets` is set inside rows and objects, whose fields nobody chose for the model.
        """
        self._values_left -= 1
        if value is None or type(value) in (str, int, bool):
            return value
        if type(value) is float:
            return value if math.isfinite(value) else None
        if id(value) in self._ancestors:
            return f"[The {type(value).__name__} that holds this.]"
        if len(self._ancestors) >= MAX_DEPTH:
            raise Unwritable
        self._ancestors.add(id(value))
        try:
            return self._write_compound(value, hides_secrets)
        finally:
            self._ancestors.remove(id(value))

    def _write_part(self, value: Any, hides_secrets: bool) -> Any:
        try:
            return self.write(value, hides_secrets)
        except Exception:
            return f"[This {type(value).__name__} cannot be written as JSON.]"

    def _write_compound(self, value: Any, hides_secrets: bool) -> Any:
        if type(value) in (list, tuple):
            return self._write_items(value, hides_secrets)
        if isinstance(value, dict):
            return self._write_fields(value.items(), hides_secrets)
        if not (hasattr(type(value), "__pydantic_serializer__") or isinstance(value, Enum)):
            if record := self._as_entity(value) or _as_row(value):
                return self._write_fields(record.fields, hides_secrets=True)
            if record := _as_declared_fields(value):
                return self._write_fields(record.fields, hides_secrets)
            if (content := _content_of(value)) is not value:
                if isinstance(content, GeneratorType):  # Of rows, and none of the tool's own code.
                    return self._write_items(content, hides_secrets)
                return self.write(content, hides_secrets)
            if isinstance(value, Iterator) and not isinstance(value, _SQLALCHEMY_ROWS):
                return self._write_items(self._read_lazily(value), hides_secrets)
            if _is_container(value):
                return self._write_items(value, hides_secrets)
        # pydantic knows its own models, and times, decimals, enums, paths and the like.
        return to_jsonable_python(
            value,
            bytes_mode="base64",
            inf_nan_mode="null",
            fallback=lambda unknown: (
                self._write_object(value) if unknown is value else self._write_part(unknown, True)
            ),
        )

    def _write_object(self, value: Any) -> Any:
        """Return the text that an object's class gives it, or else its public attributes."""
        is_code = inspect.isroutine(value) or inspect.isclass(value) or inspect.ismodule(value)
        if is_code or inspect.isawaitable(value) or isinstance(value, AsyncIterable):
            raise Unwritable
        if not isinstance(value, SimpleNamespace) and not _MEMORY_ADDRESS.search(
            text := str(value)
        ):
            return text
        if attributes := _public_attributes(value):
            return self._write_fields(attributes.items(), hides_secrets=True)
        raise Unwritable

    def _write_fields(self, fields: Iterable[tuple[Any, Any]], hides_secrets: bool) -> Any:
        data = {}
        for key, value in fields:
            if self._is_full():
                break
            name = key if type(key) is str else self._name_for(key)
            is_secret = hides_secrets and _SECRET_NAME.search(name)
            data[name] = HIDDEN if is_secret else self._write_part(value, hides_secrets)
        return data

    def _name_for(self, key: Any) -> str:
        def as_name(unknown: Any) -> str:
            return as_text(self._write_part(unknown, hides_secrets=True))

        [name] = to_jsonable_python({key: None}, bytes_mode="base64", fallback=as_name)
        return str(name)

    def _write_items(self, items: Iterable[Any], hides_secrets: bool) -> list[Any]:
        data = []
        try:
            for item in items:
                if self._is_full():
                    break
                data.append(self._write_part(item, hides_secrets))
        except Exception as error:
            if not data and not isinstance(items, GeneratorType):
                raise
            # The exception's own text may hold a secret.
            data.append(f"[The rest is missing: reading it raised {type(error).__name__}.]")
        return data

    def _read_lazily(self, items: Iterator[Any]) -> Iterator[Any]:
        """Yield the items of an iterator, which may do the tool's work as it is read."""
        while True:
            try:
                if time.monotonic() > self._deadline:
                    raise TimeoutError
                item = next(items)
            except StopIteration:
                return
            except BaseException as error:
                self.iterator_error = self.iterator_error or error
                self._values_left = 0  # The tool has failed, so no other iterator of its may act.
                raise
            yield item

    def _is_full(self) -> bool:
        self.stopped_early = self._values_left <= 0
        return self.stopped_early

    def _as_entity(self, value: Any) -> _Record | None:
        """Return what an ORM object has loaded. Its relationships are followed only once."""
        if hasattr(getattr(type(value), "_meta", None), "concrete_fields"):  # Django's.
            return _Record(_public_attributes(value).items())
        if not hasattr(type(value), "_sa_class_manager"):
            return None
        state = sqlalchemy.inspect(value)
        mapper = state.mapper
        # A commit expires every attribute, but the object still knows its primary key.
        key_names = (mapper.get_property_by_column(column).key for column in mapper.primary_key)
        loaded = dict(zip(key_names, state.identity or (), strict=False)) | dict(state.dict)
        fields = {column.key: loaded.get(column.key, NOT_LOADED) for column in mapper.column_attrs}
        if id(value) not in self._entities_seen:
            self._entities_seen[id(value)] = value
            related = (relationship.key for relationship in mapper.relationships)
            fields |= {name: loaded[name] for name in related if name in loaded}
        return _Record([field for field in fields.items() if _is_public(field[0])])


def _as_row(value: Any) -> _Record | None:
    """Return the columns of a row from SQLAlchemy or from a database's driver."""
    if isinstance(value, _Record):
        return value
    if isinstance(value, sqlalchemy.RowMapping):
        return _Record(value.items())
    if isinstance(value, sqlalchemy.Row):
        names: Iterable[str] = value._fields
    elif is_driver_row(value):
        names = value.keys()
    else:
        return None
    return _row(names, value)


def _as_declared_fields(value: Any) -> _Record | None:
    """Return the fields of a mapping, a named tuple, a dataclass or an attrs class."""
    kind = type(value)
    if isinstance(value, Mapping):
        return _Record(value.items())
    if isinstance(value, tuple) and hasattr(kind, "_fields"):
        return _Record(zip(kind._fields, value, strict=True))
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind)]
    elif hasattr(kind, "__attrs_attrs__"):
        names = [field.name for field in kind.__attrs_attrs__ if field.repr]
    else:
        return None
    return _Record((name, getattr(value, name, None)) for name in names if _is_public(name))


def _content_of(value: Any) -> Any:
    """Return the rows or items of a cursor, a data frame or an array, and any other value as it is.

    Data frames are known by their methods, since runkeel imports none of their libraries.
    """
    kind = type(value)
    if any(f"{base.__module__}.{base.__name__}" in _QUERY_CLASSES for base in kind.__mro__):
        raise Unwritable
    if isinstance(value, CursorResult) and not value.returns_rows:
        return {"rowcount": value.rowcount}
    if all(hasattr(kind, name) for name in ("fetchone", "rowcount", "description")):  # DB-API.
        if value.description is None:
            return {"rowcount": value.rowcount}
        columns = [column[0] for column in value.description]
        return (_row(columns, row) if type(row) is tuple else row for row in value)
    if hasattr(kind, "itertuples"):  # A pandas DataFrame. Row numbers are not data.
        has_labels = any(value.index.names) or value.index.dtype.kind != "i"
        names = [name or "index" for name in value.index.names] if has_labels else []
        rows = value.reset_index(allow_duplicates=True) if has_labels else value
        columns = [*names, *value.columns]
        return (_row(columns, row) for row in rows.itertuples(index=False, name=None))
    if hasattr(kind, "iter_rows") and hasattr(kind, "columns"):  # A polars DataFrame.
        return (_row(value.columns, row) for row in value.iter_rows())
    if _is_from("pandas", value, "Series"):
        return dict(value.items())
    if _is_from("pandas", value, "NaTType") or _is_from("pandas", value, "NAType"):
        return None
    if _is_from("numpy", value, "datetime64") or _is_from("numpy", value, "timedelta64"):
        return str(value)  # `tolist` would give a bare number of nanoseconds.
    if isinstance(value, memoryview):
        return value.tobytes()
    for method in ("to_pylist", "tolist", "to_list"):  # Arrow, NumPy and polars.
        if hasattr(kind, method):
            return getattr(value, method)()
    return value


def _row(columns: Iterable[Any], values: Iterable[Any]) -> _Record:
    """Pair a row's values with its columns. A name that a join repeats is numbered."""
    fields: dict[str, Any] = {}
    for column, value in zip(columns, values, strict=True):
        name, count = str(column), 1
        while name in fields:
            count += 1
            name = f"{column}_{count}"
        fields[name] = value
    return _Record(fields.items())


def _is_container(value: Any) -> bool:
    if isinstance(value, str | UserString | bytes | bytearray):
        return False
    return isinstance(value, Sequence | Set | ValuesView | Iterator | sqlalchemy.Result)


def _public_attributes(value: Any) -> dict[str, Any]:
    """Return what an object holds in its `__dict__` and its slots, less what is private."""
    held = dict(getattr(value, "__dict__", {}))
    for kind in type(value).__mro__:
        for name, member in vars(kind).items():
            if isinstance(member, MemberDescriptorType) and hasattr(value, name):
                held[name] = getattr(value, name)
    return {name: item for name, item in held.items() if _is_public(name) and not callable(item)}


def _is_public(name: str) -> bool:
    return not name.startswith("_")


def _is_from(package: str, value: Any, class_name: str) -> bool:
    return any(
        kind.__name__ == class_name and kind.__module__.partition(".")[0] == package
        for kind in type(value).__mro__
    )
