"""What is made of the names, schemas and results that MCP servers give."""

import re

import pytest
from jsonschema import Draft202012Validator
from jsonschema.validators import validator_for

from runkeel import ToolError
from runkeel.toolkits.mcp import names_for_model
from runkeel.toolkits.mcp_arguments import SchemaArguments
from runkeel.toolkits.mcp_results import is_error, result_text
from runkeel.toolkits.mcp_schemas import UnusableTool, usable_schema

TEXT = {"type": "string"}
LETTERS = {"type": "string", "pattern": r"^\p{L}+$"}


def text(words):
    return {"type": "text", "text": words}


def resource(**fields):
    return {"type": "resource", "resource": {"uri": "file:///a", **fields}}


def test_every_tool_gets_a_name_of_its_own_that_models_take():
    names = ["a.b", "a_b", "a/b", "c.d", "查询", "删除", "x" * 70 + "1", "x" * 70 + "2", "y" * 62]
    shown = names_for_model(names, "p_")
    assert len(set(shown.values())) == len(names)
    assert all(re.fullmatch(r"p_[A-Za-z0-9_-]{1,62}", name) for name in shown.values())
    assert [shown[name] for name in ("a_b", "c.d", "y" * 62)] == ["p_a_b", "p_c_d", "p_" + "y" * 62]
    assert names_for_model(["查询"], "p_")["查询"] == shown["查询"]


def test_a_sound_schema_is_unchanged_so_that_its_approvals_hold():
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "type": "object",
        "definitions": {"code": {"type": "string", "pattern": "^[A-Z]+$"}},
        "properties": {
            "pattern": {"oneOf": [{"$ref": "#/definitions/code"}, {"type": "null"}]},
            "type": {"items": [TEXT, True], "default": {"pattern": "(", "type": "STR"}},
        },
    }
    assert usable_schema(schema) == schema


@pytest.mark.parametrize(
    ("given", "mended"),
    [
        (LETTERS, TEXT | {"description": r"It must match the pattern ^\p{L}+$"}),
        ({"type": "STRING", "required": True}, TEXT),
        ({"type": "string", "description": None, "enum": "a"}, TEXT),
        ({"type": "int", "exclusiveMinimum": True}, {"type": "integer"}),
        ({"type": "any"}, {}),
        ("string", {}),
        ({"type": "array", "items": [TEXT]}, {"type": "array"}),
        ({"items": {"type": "str", "maxLength": "5"}}, {"items": TEXT}),
        ({"$ref": "#/components/schemas/Absent"}, {}),
        ({"$ref": "other.json"}, {}),
        ({"oneOf": [{"type": "date"}, TEXT]}, {"anyOf": [{}, TEXT]}),
        ({"not": LETTERS}, {}),
        (
            {"patternProperties": {r"\p{L}": TEXT}, "additionalProperties": False},
            {"additionalProperties": True},
        ),
    ],
)
def test_only_the_rule_that_cannot_be_applied_is_left_out(given, mended):
    schema = usable_schema({"properties": {"odd": given, "sound": TEXT}, "required": ["sound"]})
    properties = {"odd": mended, "sound": TEXT}
    assert schema == {"type": "object", "properties": properties, "required": ["sound"]}
    validator_for(schema, default=Draft202012Validator).check_schema(schema)


@pytest.mark.parametrize(
    "given",
    [None, {}, [], True, '{"type": "object"}', {"properties": None, "required": None, "$id": 1}],
)
def test_a_missing_schema_takes_any_object(given):
    assert usable_schema(given) == {"type": "object", "properties": {}}


def test_a_schema_of_something_else_than_an_object_is_unusable():
    with pytest.raises(UnusableTool, match="does not describe an object"):
        usable_schema({"type": "array"})


def test_a_field_that_is_required_but_not_described_can_be_given():
    arguments = SchemaArguments({"properties": {"a": TEXT}, "required": ["b"]}, "tool")
    assert arguments.parse({"b": 1}) == {"b": 1}


def test_a_schema_that_refers_to_itself_without_end_fails_the_call_and_says_so():
    with pytest.raises(ToolError, match="tool has a schema that cannot be applied"):
        SchemaArguments(usable_schema({"$ref": "#"}), "tool").parse({})


@pytest.mark.parametrize(
    ("content", "data", "told"),
    [
        ([text("2 found.")], {"ids": [4, 5]}, '2 found.\n{"ids": [4, 5]}'),
        ([text('{"a":1,"b":2}')], {"b": 2, "a": 1}, '{"a":1,"b":2}'),
        ([text("hello")], {"result": "hello"}, "hello"),
        ([text("1"), text("a")], {"result": [1, "a"]}, "1\na"),
        (
            [resource(blob="AA")],
            {"content": [resource(blob="AA")]},
            "[Left out, as it is not text: file:///a]",
        ),
        (None, {"total": 3}, '{"total": 3}'),
        (None, None, "[No content]"),
        ("plain", None, "plain"),
        (text("alone"), None, "alone"),
        ([{"text": {"a": 1}}, "b"], None, '{"a": 1}\nb'),
        ([{"type": "json", "json": 1}], None, '{"type": "json", "json": 1}'),
        (
            [{"type": "audio", "mimeType": "audio/wav"}],
            None,
            "[Left out, as it is not text: audio/wav]",
        ),
        ([resource(mimeType="text/csv", blob="YSxi")], None, "a,b"),
        (
            [resource(mimeType="text/csv", blob="/w==")],
            None,
            "[Left out, as it is not text: file:///a]",
        ),
        (
            [{"type": "resource_link", "uri": "a:b", "description": "Plan"}],
            None,
            "[Link: unnamed, a:b] Plan",
        ),
    ],
)
def test_the_model_is_told_all_that_a_result_holds_once(content, data, told):
    assert result_text({"content": content, "structuredContent": data}) == told


@pytest.mark.parametrize(
    ("flag", "failed"), [(True, True), ("true", True), ("false", False), (None, False)]
)
def test_a_loose_error_flag_is_read_by_its_meaning(flag, failed):
    assert is_error({"isError": flag}) is failed
