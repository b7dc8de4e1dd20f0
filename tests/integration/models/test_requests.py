"""What is sent: checked against the openai client's own types, and only what was configured."""

import datetime
import decimal
from typing import Annotated, Any, Literal

import httpx2
import openai
import pytest
from openai.types.chat import ChatCompletion, completion_create_params
from openai.types.responses import Response, response_create_params
from pydantic import BaseModel, Field, HttpUrl, TypeAdapter

from runkeel import Agent, HostedTool, Limits, Model
from runkeel.core.transcript import Message, Transcript
from runkeel.models.endpoint import Endpoint
from runkeel.models.limiters import Limiters
from runkeel.models.providers.needs import Needs
from runkeel.models.schemas import output_format
from runkeel.models.wire import Prompt
from runkeel.store.clock import Clock
from runkeel.testing import Call, Harness, Reply, ScriptedModel
from tests.integration.models.helpers import (
    endpoint_of,
    error_reply,
    local_model,
    replying_in_turn,
    run_once,
)

PDF = "data:application/pdf;base64," + "QUJD" * 50_000
IMAGE = {"type": "image", "url": "https://images.example/a.png"}
PARAMETERS = {
    "chat": completion_create_params.CompletionCreateParamsNonStreaming,
    "responses": response_create_params.ResponseCreateParamsNonStreaming,
}


class Verdict(BaseModel):
    sure: bool
    why: str = "because"


def materialise(value):
    """pydantic checks an Iterable only as it is read."""
    if isinstance(value, dict):
        return {name: materialise(item) for name, item in value.items()}
    return value if isinstance(value, str | int | float | None) else list(map(materialise, value))


async def test_requests_with_every_feature_fit_the_clients_types(api, toolbox):
    hosted = [HostedTool("web_search")] * (api == "responses")
    model = Model(
        "gpt-5.4-mini",
        api=api,
        temperature=1.0,
        reasoning="low",
        max_output_tokens=500,
        hosted_tools=hosted,
        settings={"parallel_tool_calls": False},
    )
    first = Reply(text="Hm.", calls=[Call("look")], hosted=[tool.type for tool in hosted])
    server = ScriptedModel([first, {"sure": True}])
    agent = toolbox.agent(model, instructions="Be brief.", output=Verdict)
    run = await run_once(agent, server, attachments=[IMAGE, {"type": "file", "url": PDF}])
    assert run.output == {"sure": True, "why": "because"}
    body = server.requests[-1].body
    # Validation drops a field that the types do not have, so nothing may go missing.
    assert materialise(TypeAdapter(PARAMETERS[api]).validate_python(body)) == body
    assert IMAGE["url"] in str(body) and str(body).count(PDF) == 1 and "'file.pdf'" in str(body)
    if api == "chat":
        assert (body["reasoning_effort"], body["max_completion_tokens"]) == ("low", 500)
        assert body["response_format"]["json_schema"]["strict"] is True
    else:
        assert (body["reasoning"], body["max_output_tokens"]) == ({"effort": "low"}, 500)
        assert body["text"]["format"]["strict"] is True


async def test_replies_that_fit_the_clients_types_are_read_as_the_client_reads_them(api):
    reply = Reply(text="Hm.", calls=[Call("look", what="it")], reasoning="r", cached_tokens=3)
    server, asked = ScriptedModel([reply]), [Message("user", "go")]
    with server.serve() as url:
        async with openai.AsyncOpenAI(base_url=url, api_key="none") as client:
            if api == "chat":
                raw = await client.chat.completions.with_raw_response.create(model="m", messages=[])
                typed = ChatCompletion.model_validate_json(raw.text)
                message, cached = typed.choices[0].message, typed.usage.prompt_tokens_details
                text, call = message.content, message.tool_calls[0]
                call = (call.id, call.function.name, call.function.arguments)
            else:
                raw = await client.responses.with_raw_response.create(model="m", input=[])
                typed = Response.model_validate_json(raw.text)
                text, call = typed.output_text, typed.output[-1]
                call = (call.call_id, call.name, call.arguments)
                cached = typed.usage.input_tokens_details
    async with endpoint_of(local_model(api), replying_in_turn(Reply(body=raw.content))) as endpoint:
        read = await endpoint.send(endpoint.request(Prompt("", asked), Transcript()), None, None)
    assert (read.text, read.calls, read.tokens.cached) == (text, [call], cached.cached_tokens)
    assert read.tokens.input + read.tokens.output == typed.usage.total_tokens


async def request_sent(model, cap=None, **prompt):
    async with endpoint_of(model, server := replying_in_turn("Yes.")) as endpoint:
        request = endpoint.request(Prompt("", [Message("user", "go")], **prompt), Transcript())
        await endpoint.send(request, cap, None)
    return server.requests[0]


async def test_a_setting_is_sent_only_when_it_is_configured():
    assert (await request_sent(local_model("chat"))).body.keys() == {"model", "messages"}
    assert (await request_sent(local_model("responses"))).body.keys() == {"model", "input", "store"}
    body = (
        await request_sent(local_model(temperature=0, settings={"seed": 1, "tool_choice": "auto"}))
    ).body
    assert (body["temperature"], body["seed"], "tool_choice" in body) == (0, 1, False)


@pytest.mark.parametrize(
    ("name", "base_url", "fields"),
    [
        ("gpt-4o", "https://api.openai.com/v1", {"input", "max_output_tokens"}),
        ("gpt-4o", "https://eu.api.openai.com/v1", {"input", "max_output_tokens"}),
        ("gpt-4o", "https://api.openai.com.example/v1", {"messages", "max_tokens"}),
        ("mine", "https://x.openai.azure.com/openai/v1", {"messages", "max_completion_tokens"}),
        ("gpt-5.4", "https://x.openai.azure.com/openai/v1", {"input", "max_output_tokens"}),
        ("gpt-5.5", "https://x.services.ai.azure.com/openai/v1/", {"input", "max_output_tokens"}),
        ("phi-4", "https://x.services.ai.azure.com/openai/v1", {"messages", "max_tokens"}),
        (
            "gpt-5.4",
            "https://x.openai.azure.com/openai/deployments/d",
            {"messages", "max_completion_tokens"},
        ),
        ("openai/gpt-5.4", None, {"messages", "max_completion_tokens"}),
        ("gpt-oss:20b", None, {"messages", "max_tokens"}),
        ("llama3.2", None, {"messages", "max_tokens"}),
    ],
)
def test_the_api_and_the_name_of_the_output_cap_follow_the_server(name, base_url, fields):
    # Nothing is sent: these addresses are not ours.
    endpoint = Endpoint(
        Model(name, base_url=base_url),
        httpx2.AsyncClient(transport=httpx2.MockTransport(None)),
        Limiters(Clock()),
    )
    assert {endpoint._api.list_field, endpoint._api.cap_field} == fields


@pytest.mark.parametrize(
    ("name", "refused", "complaint"),
    [
        ("mine", "max_tokens", "'max_tokens' is not supported. Use 'max_completion_tokens'."),
        ("o3", "max_completion_tokens", "Unrecognized request argument: max_completion_tokens"),
    ],
)
async def test_a_server_that_refuses_the_caps_name_gets_the_other(name, refused, complaint):
    server = ScriptedModel(
        lambda asked: error_reply(400, complaint) if refused in asked.body else "Yes."
    )
    async with Harness(Agent(name="a", model=Model(name, max_output_tokens=99)), server) as harness:
        runs = [await harness.run("go") for _ in range(2)]
    assert [(run.output, run.usage.retries) for run in runs] == [("Yes.", 1), ("Yes.", 0)]
    assert [request.output_cap for request in server.requests] == [99, 99, 99]


async def test_a_local_model_is_shown_the_schema_and_is_not_bound_by_it_beside_tools(toolbox):
    async def enforced_and_shown(model, tools):
        asked = await request_sent(model, tools=tools, output_schema=Verdict.model_json_schema())
        return "response_format" in asked.body, '"sure"' in asked.instructions

    assert await enforced_and_shown(local_model(), toolbox.tools) == (False, True)
    assert await enforced_and_shown(local_model(), []) == (True, True)
    assert await enforced_and_shown(local_model(native_output=True), toolbox.tools) == (True, True)
    assert await enforced_and_shown(local_model(native_output=False), []) == (False, True)
    assert await enforced_and_shown(Model("gpt-5.4"), toolbox.tools) == (True, False)


class Cat(BaseModel):
    kind: Literal["cat"]
    friend: "Cat | None" = None


class Dog(BaseModel):
    kind: Literal["dog"]


class Rich(BaseModel):
    verdict: Verdict = Field(description="Beside a reference")
    pet: Annotated[Cat | Dog, Field(discriminator="kind")]
    scores: Annotated[list[Annotated[float, Field(ge=0, le=1)]], Field(min_length=3)]
    default: datetime.date | None = None
    link: HttpUrl
    price: decimal.Decimal


def nodes(schema):
    yield schema
    inner = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    for each in (*inner, *schema.get("anyOf", ()), *filter(None, [schema.get("items")])):
        yield from nodes(each)


@pytest.mark.parametrize("model", [Verdict, Cat, Rich])
def test_a_schema_is_strict_where_strict_mode_can_say_it(model):
    described = output_format(model.model_json_schema(), Needs())
    assert described["strict"]
    assert described["schema"]["required"] == list(model.model_fields)
    for node in nodes(described["schema"]):
        assert not node.keys() & {"default", "oneOf", "discriminator"}
        assert "$ref" not in node or len(node) == 1
        assert node.get("format") != "uri" and "(?" not in node.get("pattern", "")
        if node.get("type") == "object":
            assert (node["required"], node["additionalProperties"]) == (
                [*node["properties"]],
                False,
            )


@pytest.mark.parametrize("kind", [dict[str, int], dict, Any, list[Any], tuple[int, str]])
def test_a_schema_that_strict_mode_would_narrow_is_sent_as_it_is(kind):
    class Open(BaseModel):
        value: kind

    schema = Open.model_json_schema()
    if kind == tuple[int, str]:  # OpenAI wants `items` on every array, strict or not.
        schema["properties"]["value"]["items"] = {
            "anyOf": [{"type": "integer"}, {"type": "string"}]
        }
    sent = output_format(Open.model_json_schema(), Needs())
    assert sent == {"name": "answer", "schema": schema, "strict": False}


async def test_under_a_cap_an_attachment_counts_as_its_stated_bound_and_needs_one(api, toolbox):
    async def outcome(bound):
        agent = toolbox.agent(
            local_model(api, attachment_tokens=bound), limits=Limits(max_tokens=10_000)
        )
        server = replying_in_turn(Reply(text="Yes.", input_tokens=3000))
        run = await run_once(agent, server, attachments=[{"type": "file", "url": PDF}])
        return run.error.code if run.error else run.output, len(server.requests)

    assert await outcome(None) == ("unbounded", 0)
    assert await outcome(9999) == ("max_tokens", 0)
    assert await outcome(5000) == ("Yes.", 1)


async def test_a_file_by_address_goes_to_responses_and_is_refused_for_chat(api, toolbox):
    file, server = {"type": "file", "url": "https://files.example/a.pdf"}, replying_in_turn("Yes.")
    run = await run_once(toolbox.agent(local_model(api)), server, attachments=[file])
    if api == "chat":
        assert (run.error.code, server.requests) == ("bad_request", [])
        assert "data: URL" in run.error.message
    else:
        part = server.requests[0].body["input"][0]["content"][1]
        assert part == {"type": "input_file", "file_url": file["url"]}
