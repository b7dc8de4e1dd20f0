"""Describing parsed arguments as JSON, and finding which parts of them nobody gave."""

import math
import re
from collections import deque
from collections.abc import Mapping, Set
from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple

from pydantic import AliasChoices, BaseModel, RootModel, Secret, SecretBytes, SecretStr
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from runkeel.core.jsontext import ABSENT, Json, Place

SECRETS = (Secret, SecretStr, SecretBytes)
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


class Leaf(NamedTuple):
    """A parsed value that is shown as a whole, and the object that has it under `key`."""

    value: Any
    holder: Any
    key: Any

    def replace_with(self, value: Any) -> None:
        """Put another value in its place, unless a tuple holds it."""
        if isinstance(self.holder, dict | list):
            self.holder[self.key] = value
        elif isinstance(self.key, str):
            object.__setattr__(self.holder, self.key, value)  # It may be frozen.


class Shown:
    """Parsed arguments as JSON, under the names that the tool's schema has.

    No serializer of the user's is called, since one could hide or change what the tool will get.
    """

    def __init__(self, values: Json, given: Any, aliases: Mapping[str, str]) -> None:
        self.values = values
        self.defaults: list[Place] = []  # Only the outermost place of each.
        self.unset: set[Place] = set()  # Also those inside a default.
        self.leaves: dict[Place, Leaf] = {}
        self.models: dict[Place, BaseModel] = {}
        self.sequences: dict[Place, Leaf] = {}  # Each list, tuple and deque, inner ones first.
        self.objects: list[object] = []  # The leaves that are not data, such as a client.
        names = {aliases.get(name, name): name for name in values}
        self.json: Json = self._object(values, names, given, ())

    def _show(self, holder: Any, key: Any, given: Any, place: Place) -> Any:
        is_indexed = isinstance(holder, Mapping | list | tuple | deque)
        value = holder[key] if is_indexed else getattr(holder, key)
        if isinstance(value, RootModel):
            return self._show(value, "root", given, place)
        if isinstance(value, BaseModel):
            return self._model(value, given, place)
        if is_dataclass(value) and not isinstance(value, type):
            declared = getattr(value, "__pydantic_fields__", {})
            names = {
                name_in_schema(each.name, declared.get(each.name, each.default)): each.name
                for each in fields(value)
                if hasattr(value, each.name)
            }
            extras = [name for name in _members(given) if name in getattr(value, "__dict__", ())]
            names |= {name: name for name in extras if name not in names.values()}
            return self._object(value, names, given, place)
        if isinstance(value, Mapping):
            return self._object(value, {_as_name(name): name for name in value}, given, place)
        if isinstance(value, list | tuple | deque):
            is_aligned = isinstance(given, list) and len(given) <= len(value)
            items = dict(enumerate(given)) if is_aligned else {}
            shown = [
                self._show(value, index, items.get(index, ABSENT), (*place, index))
                for index in range(len(value))
            ]
            self.sequences[place] = Leaf(value, holder, key)
            return shown
        self.leaves[place] = Leaf(value, holder, key)
        try:
            return _leaf_as_json(value)
        except ValueError:  # It is not data, or it is bytes that are not text.
            self.objects.append(value)
            return _described(value, given)

    def _model(self, model: BaseModel, given: Any, place: Place) -> Json:
        self.models[place] = model
        declared = type(model).model_fields
        names = {name_in_schema(name, info): name for name, info in declared.items()}
        unset = {shown for shown, name in names.items() if name not in model.model_fields_set}
        extras = model.model_extra or {}
        shown = self._object(model, names, given, place, unset)
        # An extra may have the name of a method, so it is not read as an attribute.
        extra_names = {name: name for name in extras if name not in shown}
        return shown | self._object(extras, extra_names, given, place, set())

    def _object(
        self, holder: Any, names: Json, given: Any, place: Place, unset: set[str] | None = None
    ) -> Json:
        """Show the members of `holder`. `names` has the key of each, by the name that is shown."""
        members = _members(given)
        if unset is None:
            # If a member was given under another name, there is no telling which one it became.
            is_aligned = isinstance(given, dict) and members.keys() <= names.keys()
            unset = names.keys() - members.keys() if is_aligned else set()
        shown = {}
        for name, key in names.items():
            earlier = len(self.defaults)
            shown[name] = self._show(holder, key, members.get(name, ABSENT), (*place, name))
            if name in unset:
                self.unset.add((*place, name))
                self.defaults[earlier:] = [(*place, name)]
        return shown


def name_in_schema(name: str, info: object) -> str:
    """Return the name under which a field is asked for."""
    alias = info.validation_alias if isinstance(info, FieldInfo) else None
    choices = alias.choices if isinstance(alias, AliasChoices) else [alias]
    return next((choice for choice in choices if isinstance(choice, str)), name)


def _members(given: Any) -> Json:
    return given if isinstance(given, dict) else {}


def _as_name(key: Any) -> str:
    if type(key) is str:
        return key
    (name,) = to_jsonable_python({key: None}, fallback=str)
    return str(name)


def _leaf_as_json(value: Any) -> Any:
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    if isinstance(value, SECRETS):
        return str(value)
    if isinstance(value, Set):  # Each process lists a set in its own order.
        return sorted(Shown({"items": list(value)}, ABSENT, {}).json["items"], key=repr)
    return to_jsonable_python(value, inf_nan_mode="strings")


def _described(value: Any, given: Any) -> Any:
    text = str(value)
    if given is not ABSENT and (isinstance(value, bytes) or _ADDRESS.search(text)):
        return given  # That says more than its text does.
    return _ADDRESS.sub("", text)
