"""An agent's typed state: what the model sees of it, and which changes are legal."""

import copy
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import PydanticSerializationError, to_jsonable_python

from runkeel.core.jsontext import Json, as_text, digest, dumps
from runkeel.definitions.context import ToolError, refuse_async
from runkeel.definitions.declared_values import copied, rereadable, set_fields
from runkeel.definitions.signature import SchemaWithoutTitles, with_sorted_sets
from runkeel.errors import DefinitionError
from runkeel.field_checks import MustBe, whole_number
from runkeel.messages.problems import describe

_SUMMARY_VALUE_CHARS = 200
_TRANSITIONS = MustBe(
    "a mapping such as {'status': {'new': ['paid']}}", accepts=Mapping[str, Mapping[Any, Any]]
)


@dataclass(frozen=True, kw_only=True)
class Memory:
    """How an agent's `state` is used.

    Args:
        writable: The fields that the model may set, through a `remember` tool.
        hidden: The fields that are left out of the summary that the model sees.
        transitions: For a status field, the values that may follow each value.
        summary: Writes the summary from the state, in place of the default.
        upgrade: Takes state stored under another schema, as a dict, and returns today's form.
        max_bytes: The size limit of the state as JSON.
    """

    writable: Sequence[str] = ()
    hidden: Sequence[str] = ()
    transitions: Mapping[str, Mapping[str, Sequence[str]]] = field(default_factory=dict)
    summary: Callable[[Any], str] | None = None
    upgrade: Callable[[Json], Json] | None = None
    max_bytes: int = 256 * 1024

    def __post_init__(self) -> None:
        set_fields(
            self,
            writable=_listed("writable", self.writable),
            hidden=_listed("hidden", self.hidden),
        )
        _TRANSITIONS.check("Memory.transitions", copied(self.transitions))
        transitions = {
            name: {value: _listed("transitions", after) for value, after in moves.items()}
            for name, moves in self.transitions.items()
        }
        if transitions != self.transitions:  # It held a bare string or an iterator.
            set_fields(self, transitions=transitions)


def _listed(field_name: str, given: Iterable[str]) -> Any:
    """Return names in a form that can be read again. A bare string is a list of one."""
    if isinstance(given, str):
        return [given] if given else []
    if not isinstance(given, Iterable):
        raise DefinitionError(f"Memory.{field_name} needs a list, not {type(given).__name__}")
    return rereadable(given)


class StateSchema:
    """An agent's state model together with its `Memory`: all the rules of its state.

    The journal holds a state as JSON, which the methods here call `stored`.
    """

    def __init__(self, model: type[BaseModel], memory: Memory, where: str) -> None:
        self._model = model
        self.memory = memory
        whole_number().check(f"{where}: Memory.max_bytes", memory.max_bytes)
        refuse_async(f"{where}: Memory.summary", memory.summary)
        refuse_async(f"{where}: Memory.upgrade", memory.upgrade)
        for name in (*memory.writable, *memory.hidden, *memory.transitions):
            if name not in model.model_fields:
                raise DefinitionError(f"{where}: {model.__name__} has no field {name!r}")
        try:
            self._defaults = _as_json(model())
        except ValidationError as error:
            raise DefinitionError(
                f"{where}: every field of the state needs a default: {describe(error)}"
            ) from None
        self._schema = model.model_json_schema(by_alias=False, schema_generator=SchemaWithoutTitles)
        if '"writeOnly":true' in dumps(self._schema):  # How pydantic marks a `SecretStr`.
            raise DefinitionError(f"{where}: the state is journalled, so it can hold no secret")
        # Stored beside each state. A state with another hash is upgraded before it is used.
        self.schema_hash = digest(self._schema)[:16]

    def open(self, stored: Json) -> BaseModel:
        """Return a stored state as an instance of the agent's model."""
        known = {name: value for name, value in stored.items() if name in self._defaults}
        return self._model.model_validate_json(dumps(known), by_name=True, by_alias=False)

    def upgrade(self, stored: Json) -> Json:
        """Return a state in today's form. Unknown fields are kept, for an agent that knows them."""
        if stored and self.memory.upgrade:
            stored = self.memory.upgrade(copy.deepcopy(stored))
        return stored | _as_json(self.open(stored))

    def salvage(self, stored: Json) -> Json:
        """Return a state that an erasure has rolled back, in a form that is valid.

        Old values may not fit beside newer ones. Fields then go back to their defaults: one alone
        if that is enough, and otherwise all that cannot be added to the defaults one at a time.
        """
        if self._is_valid(stored):
            return stored | _as_json(self.open(stored))
        for name in reversed(stored):
            others = {other: value for other, value in stored.items() if other != name}
            if self._is_valid(others):
                return self.salvage(others)
        kept: Json = {}
        for name in [*stored, *stored]:  # Twice, since a field may need one that comes after it.
            if self._is_valid(kept | {name: stored[name]}):
                kept[name] = stored[name]
        return kept | _as_json(self.open(kept))

    def changes(self, stored: Json, state: Any) -> Json:
        """Return the fields that a tool changed in its copy of the state, as `patch` does."""
        try:
            return self.patch(stored, _as_json(state))
        except (PydanticSerializationError, AttributeError, ValueError):
            raise ToolError("the state holds a value that is not JSON") from None

    def patch(self, stored: Json, values: Json) -> Json:
        """Return the fields that setting `values` changes, or raise `ToolError` if it may not."""
        try:
            before = self.open(stored)
            after = self.open(stored | values)
        except ValidationError as error:
            raise ToolError(f"the state would be invalid: {describe(error)}") from None
        after_json = _as_json(after)
        changed = {
            name: value
            for name, value in after_json.items()
            if _comparable(after, name) != _comparable(before, name)
        }
        self._check_transitions(stored, changed)
        if changed:
            self._check_size(after_json)
        return changed

    def summary(self, stored: Json) -> str:
        """Return what the model is shown of the state."""
        if self.memory.summary:
            return str(self.memory.summary(self.open(stored)))
        lines = []
        for name in self._defaults:
            if name not in self.memory.hidden and stored.get(name) not in (None, "", [], {}):
                text = " ".join(as_text(stored[name]).split())
                if len(text) > _SUMMARY_VALUE_CHARS:
                    text = text[:_SUMMARY_VALUE_CHARS] + "…"
                lines.append(f"- {name}: {text}")
        return "\n".join(lines)

    def writable_schema(self) -> Json:
        """Return the schema of the `remember` tool's arguments."""
        properties = {name: dict(self._schema["properties"][name]) for name in self.memory.writable}
        for described in properties.values():
            described.pop("default", None)
        schema = {"type": "object", "properties": properties, "additionalProperties": False}
        if '"$ref"' in dumps(properties):
            schema["$defs"] = self._schema["$defs"]
        return schema

    def _is_valid(self, stored: Json) -> bool:
        try:
            self.open(stored)
        except Exception:  # A validator may raise anything on a state that it never had to expect.
            return False
        return True

    def _check_transitions(self, stored: Json, changed: Json) -> None:
        for name, moves in self.memory.transitions.items():
            allowed = moves.get(stored[name], ())
            if name in changed and changed[name] not in allowed:
                raise ToolError(
                    f"{name} cannot go from {stored[name]!r} to {changed[name]!r}; "
                    f"it can go to: {', '.join(allowed) or 'nothing'}"
                )

    def _check_size(self, state: Json) -> None:
        size, limit = len(dumps(state)), self.memory.max_bytes
        if size > limit:
            raise ToolError(f"the state would be {size} bytes, over its limit of {limit}")


def _as_json(state: BaseModel) -> Json:
    return state.model_dump(mode="json", by_alias=False, round_trip=True, warnings=False)


def _comparable(state: BaseModel, name: str) -> str:
    """Return a field as text that is equal for equal values, whatever the order of its sets."""
    return json.dumps(
        to_jsonable_python(with_sorted_sets(getattr(state, name, None)), fallback=repr)
    )
