"""An MCP tool's arguments are read by the same rules as those of a function."""

import pytest

from runkeel import ToolError
from runkeel.core import jsontext
from runkeel.definitions.arguments.reading import read
from runkeel.toolkits.mcp_arguments import SchemaArguments

REFUND = {"type": "object", "properties": {"amount": {"type": "number"}}}
SCHEMA = {
    "$defs": {"Refund": REFUND},
    "properties": {
        "refund": {"anyOf": [{"$ref": "#/$defs/Refund"}, {"type": "null"}]},
        "open": REFUND | {"additionalProperties": True},
        "free": {"type": "object"},
    },
}


def values(text, schema=SCHEMA):
    return read(SchemaArguments(schema, "tool"), jsontext.parse(text, mark_rounded=True)).values


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('{"refnud": {}}', "'refnud' was unexpected"),
        ('{"refund": {"amonut": 1}}', "amonut"),
        ('{"refund": {"amount": 1.123456789012345678}}', "would lose digits"),
    ],
)
def test_what_the_server_would_drop_is_refused(text, problem):
    with pytest.raises(ToolError, match=problem):
        values(text)


def test_other_fields_pass_where_the_schema_allows_them_or_may_list_them_elsewhere():
    assert values('{"open": {"a": 1}, "free": {"b": 2}}') == {"open": {"a": 1}, "free": {"b": 2}}
    combined = {"allOf": [REFUND, {"properties": {"order": {}}}]}
    assert values('{"amount": 1, "order": 2}', combined) == {"amount": 1, "order": 2}


def test_an_object_that_was_written_as_text_is_read():
    assert values(r'{"refund": "{\"amount\": 1}"}') == {"refund": {"amount": 1}}
