"""An agent's typed state: what the model sees of it, and which changes are legal."""

import copy
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import PydanticSerializationError, to_jsonable_python

from runkeel.core.jsontext import Json, as_text, digest, dumps
from runkeel.core.limits import as_count
from runkeel.definitions.context import ToolError, refuse_async
from runkeel.definitions.signature import Untitled, in_order
from runkeel.errors import DefinitionError
from runkeel.messages.problems import describe

_SUMMARY_VALUE_CHARS = 200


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


class StateSchema:
    def __init__(self, model: type[BaseModel], memory: Memory, where: str) -> None:
        self._model, self.memory = model, memory
        as_count(f"{where}: Memory.max_bytes", memory.max_bytes)
        refuse_async(f"{where}: Memory.summary", memory.summary)
        refuse_async(f"{where}: Memory.upgrade", memory.upgrade)
        for name in (*memory.writable, *memory.hidden, *memory.transitions):
            if name not in model.model_fields:
                raise DefinitionError(f"{where}: {model.__name__} has no field {name!r}")
        try:
            self._defaults = self._dump(model())
        except ValidationError as error:
            raise DefinitionError(
                f"{where}: every field of the state needs a default: {describe(error)}"
            ) from None
        self._schema = model.model_json_schema(by_alias=False, schema_generator=Untitled)
        if '"writeOnly":true' in dumps(self._schema):
            raise DefinitionError(f"{where}: the state is journalled, so it can hold no secret")
        self.shape = digest(self._schema)[:16]

    def open(self, stored: Json) -> BaseModel:
        known = {name: value for name, value in stored.items() if name in self._defaults}
        return self._model.model_validate_json(dumps(known), by_name=True, by_alias=False)

    def upgrade(self, stored: Json) -> Json:
        """Fields that this schema does not know are kept, for an agent that does."""
        if stored and self.memory.upgrade:
            stored = self.memory.upgrade(copy.deepcopy(stored))
        return stored | self._dump(self.open(stored))

    def changes(self, stored: Json, state: Any) -> Json:
        """The fields of `state` that differ from `stored`, or `ToolError` if they may not."""
        try:
            return self.patch(stored, self._dump(state))
        except (PydanticSerializationError, AttributeError, ValueError):
            raise ToolError("the state holds a value that is not JSON") from None

    def patch(self, stored: Json, values: Json) -> Json:
        try:
            was, now = self.open(stored), self.open(stored | values)
        except ValidationError as error:
            raise ToolError(f"the state would be invalid: {describe(error)}") from None
        after = self._dump(now)
        changed = {name: x for name, x in after.items() if _form(now, name) != _form(was, name)}
        for name, moves in self.memory.transitions.items():
            allowed = moves.get(stored[name], ())
            if name in changed and changed[name] not in allowed:
                raise ToolError(
                    f"{name} cannot go from {stored[name]!r} to {changed[name]!r}; "
                    f"it can go to: {', '.join(allowed) or 'nothing'}"
                )
        if changed and (size := len(dumps(after))) > self.memory.max_bytes:
            limit = self.memory.max_bytes
            raise ToolError(f"the state would be {size} bytes, over its limit of {limit}")
        return changed

    def summary(self, stored: Json) -> str:
        if self.memory.summary:
            return str(self.memory.summary(self.open(stored)))
        lines = []
        for name in self._defaults:
            if name not in self.memory.hidden and stored.get(name) not in (None, "", [], {}):
                text = " ".join(as_text(stored[name]).split())
                cut = "…" if len(text) > _SUMMARY_VALUE_CHARS else ""
                lines.append(f"- {name}: {text[:_SUMMARY_VALUE_CHARS]}{cut}")
        return "\n".join(lines)

    def writable_schema(self) -> Json:
        properties = {
            name: {k: v for k, v in self._schema["properties"][name].items() if k != "default"}
            for name in self.memory.writable
        }
        schema = {"type": "object", "properties": properties, "additionalProperties": False}
        if '"$ref"' in dumps(properties):
            schema["$defs"] = self._schema["$defs"]
        return schema

    def _dump(self, state: BaseModel) -> Json:
        return state.model_dump(mode="json", by_alias=False, round_trip=True, warnings=False)


def _form(state: BaseModel, name: str) -> str:
    """Equal for equal values, in whichever order this process lists a set."""
    return json.dumps(to_jsonable_python(in_order(getattr(state, name, None)), fallback=repr))
