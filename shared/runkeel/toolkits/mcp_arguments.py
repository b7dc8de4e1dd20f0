"""Checking an MCP tool's arguments against the JSON Schema that its server gives."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from jsonschema import Draft202012Validator, ValidationError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.jsonschema import DRAFT202012

from runkeel.core.jsontext import Json, as_text, dotted
from runkeel.definitions.arguments.base import BadArguments
from runkeel.definitions.context import ToolError

_RULES_FOR_OTHER_FIELDS = {"additionalProperties", "patternProperties", "unevaluatedProperties"}
_COMBINES = {"allOf", "if", "not", "contains", "dependencies", "dependentSchemas"}
_REFERS = {"anyOf", "oneOf", "$ref"}


class SchemaArguments:
    """The `Arguments` of an MCP tool: checked against its JSON schema, and passed on as given."""

    def __init__(self, schema: Json, where: str) -> None:
        """`schema` comes from `usable_schema`, and `where` names its tool in an error."""
        validator = validator_for(schema, default=Draft202012Validator)
        self._where = where
        # With an empty registry, a remote $ref is never fetched.
        self._lenient = validator(schema, registry=Registry())
        self._validator = validator(_without_unknown_fields(schema), registry=Registry())
        self.aliases: dict[str, str] = {}

    def parse(self, given: Json, *, lenient: bool = False) -> Json:
        try:
            errors = list((self._lenient if lenient else self._validator).iter_errors(given))
        except Exception as fault:  # Such as a reference that leads back to itself.
            problem = f"has a schema that cannot be applied ({type(fault).__name__})"
            raise ToolError(f"{self._where} {problem}") from None
        if error := best_match(errors):
            place = dotted(tuple(error.absolute_path))
            cause = error.message[-300:]  # It starts with the value, which may be huge.
            places = [tuple(each.absolute_path) for each in errors if _wants_container(each)]
            raise BadArguments(f"{place}: {cause}" if place else cause, places)
        try:
            as_text(given).encode()
        except UnicodeEncodeError:  # It would break the connection that every run shares.
            raise BadArguments("they hold half of a surrogate pair") from None
        return given


def _without_unknown_fields(schema: Json) -> Json:
    """Return a schema in which an object that lists its fields, and says no more, takes no others.

    Most servers drop such a field, and then use the default of the one that was meant.
    """
    closed = deepcopy(schema)
    parts = list(_subschemas(closed))
    for part in parts:
        if part.keys() & _COMBINES or (part.get("properties") and part.keys() & _REFERS):
            return schema  # The fields of one object may be listed in several places.
    for part in parts:
        if part.get("properties") and not part.keys() & _RULES_FOR_OTHER_FIELDS:
            part["additionalProperties"] = False
            required = part.get("required")
            for name in required if isinstance(required, list) else ():
                part["properties"].setdefault(name, {})
    return closed


def _subschemas(schema: Any) -> Iterator[Json]:
    if isinstance(schema, dict):
        yield schema
        for each in DRAFT202012.subresources_of(schema):
            yield from _subschemas(each)


def _wants_container(error: ValidationError) -> bool:
    """Return whether an error says that a list or an object would have done."""
    if error.validator == "type":
        wanted = error.validator_value
        return bool({"array", "object"} & set(wanted if isinstance(wanted, list) else [wanted]))
    return any(_wants_container(branch) for branch in error.context or () if not branch.path)
