"""Any schema reaches each provider in a form that it takes, and that allows all that it did."""

import json
import random
from types import SimpleNamespace

import httpx2
import pytest
from jsonschema import Draft202012Validator

from runkeel.core.transcript import Message, Transcript
from runkeel.models.endpoint import Endpoint
from runkeel.models.limiters import Limiters
from runkeel.models.schema_cleaning import portable_schema
from runkeel.models.schema_subset import subset_schema
from runkeel.models.wire import Prompt
from tests.integration.models.strict_rules import Refusal, schemas_in
from tests.integration.models.strict_servers import SERVERS

NAMES = ("id", "type", "items", "properties", "$filter", "page[size]", "größe", "x" * 70)
# Each schema comes with a value that it allows.
LEAVES = [
    ({"type": "string"}, "a"),
    ({"type": "string", "format": "uri", "default": None}, "https://a.example"),
    ({"type": "string", "pattern": r"^[\p{L} ]+$"}, "é"),
    ({"type": "string", "pattern": r"\S"}, "a"),
    ({"type": "string", "pattern": r"^(?=.*\d).+$"}, "a1"),
    ({"type": "string", "pattern": "^[a-z]+$", "minLength": 1}, "a"),
    ({"type": ["string", "null"], "description": "Maybe."}, None),
    ({"type": "integer", "enum": [1, 2]}, 2),
    ({"enum": ["a", "", 3, None]}, ""),
    ({"const": "fixed"}, "fixed"),
    ({"type": "number", "exclusiveMinimum": 0, "multipleOf": 0.5}, 1.5),
    ({"type": "number", "minimum": 0, "exclusiveMinimum": True}, 1),  # As draft 4 has it.
    ({"type": "boolean", "required": True, "description": None}, False),  # As draft 3 has it.
    ({"type": "int", "x-order": 1}, 1),
    ({"type": "array"}, [1, "a"]),
    ({"type": ["array", "null"], "items": True}, [{}]),
    ({"type": "object"}, {"any": 1}),
    ({"description": "Anything."}, [1]),
    ({"$ref": "https://elsewhere.example/schema.json"}, 1),
    ({"$ref": "#/$defs/Missing"}, 1),
    ({}, {"a": 1}),
    (True, "a"),
]


class Generator:
    """Makes a schema of the kind that MCP servers send, together with a value that it allows."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.section = self.random.choice(["$defs", "definitions"])
        self.definitions = {}

    def root(self):
        schema, value = self.object(depth=0)
        other, other_value = self.object(depth=2, names=["other"])
        schema.pop("additionalProperties", None)
        other.pop("additionalProperties", None)
        match self.random.randrange(7):
            case 0:
                schema = self.reference_to(schema)
            case 1:
                schema = {self.random.choice(["anyOf", "oneOf"]): [schema, other]}
            case 2:
                schema, value = {"allOf": [self.reference_to(schema), other]}, value | other_value
            case 3:
                schema, value = self.random.choice([{}, {"type": "object"}]), {}
            case 4:
                schema["properties"]["again"] = {"type": "array", "items": {"$ref": "#"}}
                schema["not"] = {"required": ["forbidden"]}
        marks = {"$schema": "http://json-schema.org/draft-07/schema#"}
        return schema | marks | {self.section: self.definitions}, value

    def any(self, depth):
        kind = self.random.randrange(10) if depth < 3 else 0
        if kind < 4:
            return json.loads(json.dumps(self.random.choice(LEAVES)))
        if kind == 4:
            return self.object(depth)
        schema, value = self.any(depth + 1)
        return {
            5: lambda: ({"type": "array", "items": schema, "uniqueItems": True}, [value]),
            6: lambda: self.tuple_of(schema, value),
            7: lambda: ({"anyOf": [schema, {"type": "null"}], "default": None}, value),
            8: lambda: (self.reference_to(schema) | {"description": "Beside it."}, value),
            9: lambda: ({"type": "object", "additionalProperties": schema}, {"key": value}),
        }[kind]()

    def object(self, depth, names=None):
        names = names or self.random.sample(NAMES, self.random.randint(1, 3))
        fields = {name: self.any(depth + 1) for name in names}
        schema = {"type": "object", "properties": {name: fields[name][0] for name in names}}
        schema["required"] = [*names, names[0]]
        value = {name: fields[name][1] for name in names}
        if self.random.random() < 0.5:
            schema["additionalProperties"] = False
        elif self.random.random() < 0.5:
            schema["required"].append("undeclared")
            value["undeclared"] = 1
        return schema, value

    def tuple_of(self, schema, value):
        keyword = self.random.choice(["prefixItems", "items"])
        return {"type": "array", keyword: [schema, {"type": "integer"}]}, [value, 1]

    def reference_to(self, schema):
        name = f"Part{len(self.definitions)}"
        self.definitions[name] = schema
        return {"$ref": f"#/{self.section}/{name}"}


def body_sent(endpoint, prompt):
    request = endpoint.request(prompt, Transcript())
    return json.loads(request.head + request.listed + b"]}")


def check_generated_schemas(seeds):
    http = httpx2.AsyncClient(transport=httpx2.MockTransport(None))
    endpoints = [
        Endpoint(server.definition(native_output=True), http, Limiters(lambda: 0))
        for server in SERVERS
    ]
    prompts = []  # An endpoint remembers a tool by its identity, so each has to stay alive.
    for seed in seeds:
        schema, value = Generator(seed).root()
        before = json.dumps(schema)
        offered = SimpleNamespace(name="look", description="", schema=schema)
        prompts.append(Prompt("", [Message("user", "go")], [offered], output_schema=schema))
        for server, endpoint in zip(SERVERS, endpoints, strict=True):
            body = body_sent(endpoint, prompts[-1])
            try:
                server.check_schemas(body)
            except Refusal as refusal:
                pytest.fail(f"seed {seed}, {server.model}: {refusal}: {before}")
            sent, _ = next(schemas_in(body))
            assert Draft202012Validator(sent).is_valid(value), (seed, server.model, sent, value)
        assert json.dumps(schema) == before


def test_no_provider_refuses_a_generated_schema():
    check_generated_schemas(range(40))


@pytest.mark.slow
def test_no_provider_refuses_any_of_many_generated_schemas():
    check_generated_schemas(range(40, 300))


@pytest.mark.parametrize("server", SERVERS, ids=lambda server: server.model)
def test_each_server_refuses_some_generated_schema_as_it_was_written(server):
    with pytest.raises(Refusal):
        for seed in range(40):
            schema, _ = Generator(seed).root()
            server.check_schemas({"tools": [{"description": "Look.", "parameters": schema}]})


def test_a_schema_that_all_take_is_sent_as_it_is():
    schema = {
        "type": "object",
        "properties": {"to": {"$ref": "#/$defs/Place"}, "code": {"pattern": "^[A-Z]+$"}},
        "required": ["to"],
        "additionalProperties": False,
        "$defs": {"Place": {"type": "array", "items": {"type": "number"}, "default": None}},
    }
    assert json.dumps(portable_schema(schema)) == json.dumps(schema)


def test_what_is_taken_out_of_a_schema_is_told_in_its_description():
    fields = {"label": {"type": "string", "pattern": r"\p{L}"}, "size": {"enum": [1, 2]}}
    sent = subset_schema(portable_schema({"properties": fields}))["properties"]
    assert sent == {
        "label": {"type": "string", "description": r'(Also: {"pattern": "\\p{L}"})'},
        "size": {"type": "integer", "description": '(Also: {"enum": [1, 2]})'},
    }


def test_references_that_double_at_each_level_or_go_round_are_cut_short():
    def pair_of(name):
        return {"properties": {side: {"$ref": f"#/$defs/{name}"} for side in ("left", "right")}}

    levels = {f"L{level}": pair_of(f"L{level + 1}") for level in range(40)}
    loop = {"L40": {"allOf": [{"$ref": "#/$defs/L40"}]}}
    for root in ("L0", "L40"):
        schema = {"$ref": f"#/$defs/{root}", "$defs": levels | loop}
        assert len(json.dumps(subset_schema(portable_schema(schema)))) < 100_000
