"""The form that the console draws for a question's schema, and the answer that it reads back."""

import pytest

from runkeel import RunkeelError
from runkeel.core.waits.answer_schemas import answer_problem, schema_problem
from runkeel_console.answer_form import answer_fields, read_answer

SIZE = {"enum": ["S", "L"]}
NULL = {"type": "null"}
COUNTRIES = [f"c{number}" for number in range(250)]
# Each schema of one property, with the labels of the choices that it offers.
SPELLINGS = {
    "enum": (SIZE, ["S", "L"]),
    "values of several types": ({"enum": [1, "1", [2], None]}, ["1", "1", "[2]", "None"]),
    "const": ({"const": "S"}, ["S"]),
    "boolean": ({"type": "boolean"}, ["Yes", "No"]),
    "boolean or null": ({"type": ["boolean", "null"]}, ["Yes", "No", "None"]),
    "titles": ({"oneOf": [{"const": 1, "title": "One"}, {"const": 2}]}, ["One", "2"]),
    "enums that overlap": ({"anyOf": [SIZE, {"enum": ["L", "XL"]}]}, ["S", "L", "XL"]),
    "optional reference": ({"anyOf": [{"$ref": "#/$defs/Size"}, NULL]}, ["S", "L", "None"]),
    "reference in allOf": ({"allOf": [{"$ref": "#/$defs/Size"}]}, ["S", "L"]),
    "narrowed": ({"$ref": "#/$defs/Size", "not": {"const": "S"}}, ["L"]),
    "list of choices": ({"type": "array", "items": {"$ref": "#/$defs/Size"}}, ["S", "L"]),
    "long list": ({"oneOf": [{"const": each} for each in COUNTRIES]}, COUNTRIES),
    "free text": ({"type": "string"}, []),
    "anything": (True, []),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_choices_are_offered_and_each_gives_an_answer_that_a_worker_takes(spelling):
    rules, labels = SPELLINGS[spelling]
    schema = {"$defs": {"Size": SIZE}, "properties": {"it": rules}, "required": ["it"]}
    assert schema_problem(schema) is None
    [field] = answer_fields(schema)
    assert [choice.label for choice in field.choices] == labels
    for index, choice in enumerate(field.choices[:5]):
        answer = read_answer(schema, {field.name_of_choice(index): choice.json})
        assert answer == {"it": [choice.value] if field.takes_several else choice.value}
        assert answer_problem(schema, answer) is None


def test_a_nested_object_has_a_field_for_each_property():
    address = {"properties": {"town": {"type": "string"}, "floor": {"type": "integer"}}}
    schema = {"properties": {"address": address}}
    assert [field.label for field in answer_fields(schema)] == ["address.town", "address.floor"]
    assert read_answer(schema, {"field0": "Oslo", "field1": ""}) == {"address": {"town": "Oslo"}}


def test_a_required_object_whose_fields_are_all_left_blank_is_empty():
    options = {"properties": {"gift": {"type": "boolean"}}}
    schema = {"properties": {"options": options}, "required": ["options"]}
    assert read_answer(schema, {}) == {"options": {}}


def test_a_choice_and_other_text_together_are_refused():
    schema = {"anyOf": [SIZE, {"type": "string"}]}
    with pytest.raises(RunkeelError, match="not both"):
        read_answer(schema, {"field0": '"S"', "field0.other": "XL"})


def doubling(levels):
    definitions = {
        f"d{level}": {"anyOf": [{"$ref": f"#/$defs/d{level + 1}"}] * 2} for level in range(levels)
    }
    return {"$ref": "#/$defs/d0", "$defs": definitions | {f"d{levels}": SIZE}}


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"$ref": "#"}, "its references loop"),
        ({"$ref": "#/$defs/Absent"}, "leads nowhere"),
        ({"$ref": "#anchor"}, "leads nowhere"),
        ({"$ref": "other.json"}, "leave out $ref"),
        ({"$ref": "#/default", "default": {"pattern": "a+"}}, "leave out pattern"),
        (doubling(40), "too large"),
    ],
)
def test_a_reference_that_cannot_be_followed_safely_is_refused(schema, cause):
    assert cause in schema_problem(schema)
