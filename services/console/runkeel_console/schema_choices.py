"""Finding the values that a JSON Schema offers, however it spells them.

The schemas here have had their references replaced, by `without_references`.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from runkeel.core.jsontext import Json, as_text, dumps
from runkeel.core.waits.answer_schemas import value_problem

# `true` and `false` are schemas too.
Schema = Json | bool

# Checking each choice against a `oneOf` of them all takes quadratic time. A longer list is offered
# as it is, and the one that is picked is checked with the answer.
_MAX_CHOICES_CHECKED = 30


class Choice(NamedTuple):
    """One value that a person can pick, with the schema's own words for it."""

    value: Any
    title: str | None = None
    description: str | None = None

    @property
    def json(self) -> str:
        """The value as a form sends it, in ASCII that no browser alters."""
        return dumps(self.value)

    @property
    def label(self) -> str:
        if self.title:
            return self.title
        if isinstance(self.value, bool):
            return "Yes" if self.value else "No"
        return "None" if self.value is None else as_text(self.value) or '""'


class Offer(NamedTuple):
    """What a schema lets a person give: some choices, and other values of some types."""

    choices: list[Choice]
    open_types: set[str]  # It has "any" if the schema names no type.


def offer_of(schema: Schema) -> Offer:
    """Return the choices that pass all of a schema's rules, and the types that it leaves open."""
    listed: list[Choice] = []
    open_types: set[str] = set()
    for option in _options(schema, inherited_types=["any"]):
        if isinstance(option, Choice):
            listed.append(option)
        else:
            open_types.add(option)
    if len(listed) <= _MAX_CHOICES_CHECKED:
        listed = [choice for choice in listed if allows(schema, choice.value)]
    if listed and allows(schema, None):
        listed.append(Choice(None))
    once_each: dict[str, Choice] = {}
    for choice in listed:
        once_each.setdefault(choice.json, choice)
    return Offer(list(once_each.values()), open_types)


def allows(schema: Schema, value: Any) -> bool:
    return value_problem(schema, value) is None


def _options(schema: Schema, inherited_types: list[str]) -> Iterator[Choice | str]:
    """Yield each value that a schema lists, and each type of which it takes other values."""
    rules = merged(schema)
    declared = rules.get("type", inherited_types)
    types = [declared] if isinstance(declared, str) else declared
    if "const" in rules:
        yield Choice(rules["const"], rules.get("title"), rules.get("description"))
    elif "enum" in rules:
        yield from map(Choice, rules["enum"])
    elif alternatives := _alternatives(rules):
        for alternative in alternatives:
            yield from _options(alternative, types)
    else:
        if "boolean" in types:
            yield from (Choice(True), Choice(False))
        yield from (each for each in types if each not in ("boolean", "null"))


def merged(schema: Schema) -> Json:
    """Return a schema's rules in one mapping, with those of its `allOf`, to see what it asks for.

    A choice between null and one other schema is taken for that other. Where two rules clash one
    is dropped, so this may allow more than the schema does.
    """
    if not isinstance(schema, dict):
        return {}
    own = {key: rule for key, rule in schema.items() if key != "allOf"}
    parts = list(schema.get("allOf", ()))
    not_null = [each for each in _alternatives(own) if not _is_null(each)]
    if len(not_null) == 1:
        parts += not_null
        del own["oneOf" if "oneOf" in own else "anyOf"]
    rules: Json = {}
    for part in (*map(merged, parts), own):
        properties = dict(rules.get("properties", {}))
        for name, added in part.get("properties", {}).items():
            properties[name] = {"allOf": [properties[name], added]} if name in properties else added
        required = [*rules.get("required", ()), *part.get("required", ())]
        rules |= part | {"properties": properties, "required": required}
    return rules


def _alternatives(rules: Json) -> list[Schema]:
    return list(rules.get("oneOf") or rules.get("anyOf") or ())


def _is_null(schema: Schema) -> bool:
    return isinstance(schema, dict) and schema.get("type") == "null"
