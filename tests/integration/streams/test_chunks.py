"""A stream is read as the same reply as an unstreamed one, in each way that servers write it."""

import json

import pytest

from runkeel import Model
from runkeel.models.streams import reader
from runkeel.models.wire import ModelError, TokenCounts
from runkeel.testing import Call, Reply, chat_server, responses_server
from tests.integration.models.helpers import (
    REPLIES_WITH_EXTRAS,
    SIGNATURE,
    chat_body,
    endpoint_of,
    local_model,
    message_item,
    replying_in_turn,
    responses_body,
)
from tests.integration.streams.helpers import Screen, raw_stream, read_stream, send

USAGE = {"prompt_tokens": 100, "completion_tokens": 10}
COUNTED = {"choices": [], "usage": USAGE}
DONE = "data: [DONE]\n\n"
A, B = '{"what": "a"}', '{"what": "b"}'


def chunk(finish_reason=None, usage=None, **delta):
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return {"choices": [choice], "usage": usage}


def fragment(arguments=None, name=None, **fields):
    return chunk(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


def text_event(text):
    return {"type": "response.output_text.delta", "delta": text}


def item_event(stage, item):
    return {"type": f"response.output_item.{stage}", "item": item}


async def failure_of(api, *events):
    with pytest.raises(ModelError) as raised:
        await read_stream(api, raw_stream(*events))
    return raised.value


@pytest.mark.parametrize("size", [1, 1000])
async def test_the_reply_is_the_one_that_an_unstreamed_call_gets(api, size):
    body = REPLIES_WITH_EXTRAS[api] | {"service_tier": "priority"}
    body["usage"] = body["usage"] | {"cost": 0.5}
    server = chat_server if api == "chat" else responses_server
    chunks = server.chunks(body, {"stream_options": {"include_usage": True}}, size)
    stream = raw_stream(*(each.encode().decode() for each in chunks))
    async with endpoint_of(
        local_model(api), replying_in_turn(Reply(body=body), stream)
    ) as endpoint:
        whole, streamed = await send(endpoint), await send(endpoint, Screen())
    assert streamed == whole
    assert streamed.bill == 500_000_000 and streamed.service_tier == "priority" and streamed.extra


async def test_reasoning_and_arguments_are_not_shown(api):
    screen = Screen()
    reply = Reply(text="Looking.", reasoning="Should I?", calls=[Call("look", what="it")])
    await read_stream(api, reply, screen)
    assert screen.seen == "Looking."


TWO_CALLS = {
    "interleaved": [
        fragment("", "look", index=0, id="a"),
        fragment("", "look", index=1, id="b"),
        fragment(A[:5], index=0),
        fragment(B, index=1),
        fragment(A[5:], index=0),
    ],
    "no index": [fragment(A[:5], "look", id="a"), fragment(A[5:]), fragment(B, "look", id="b")],
    "no index or id": [fragment(A, "look", id=""), fragment(B, "look", id="")],
    "one index": [fragment(A, "look", index=0, id="a"), fragment(B, "look", index=0, id="b")],
    "one id": [fragment(A, "look", index=0, id="a"), fragment(B, "look", index=1, id="a")],
    "the name in every fragment": [
        *(fragment(piece, "look", index=0, id="a") for piece in (A[:5], A[5:], "")),
        fragment(B, "look", index=1, id="b"),
    ],
    "the name in pieces": [
        fragment(None, "lo", index=0, id="a"),
        fragment(A, "ok", index=0),
        fragment(B, "look", index=1, id="b"),
    ],
    "a call sent again whole": [
        *[fragment(A, "look", index=0, id="a")] * 2,
        *[fragment(B, "look", index=1, id="b")] * 2,
    ],
    "arguments as objects": [fragment(json.loads(each), "look") for each in (A, B)],
}


@pytest.mark.parametrize("fragments", TWO_CALLS.values(), ids=TWO_CALLS)
async def test_the_fragments_of_calls_are_told_apart(fragments):
    reply = await read_stream("chat", raw_stream(*fragments, chunk("stop"), DONE))
    assert [(call.tool, call.arguments) for call in reply.calls] == [("look", A), ("look", B)]


async def test_signatures_that_come_on_their_own_join_what_they_sign():
    def detail(**fields):
        return chunk(reasoning_details=[{"type": "reasoning.text", "index": 0, **fields}])

    reply = await read_stream(
        "chat",
        raw_stream(
            *(detail(text="Let"), detail(text=" me."), detail(signature="S"), detail(text="More")),
            fragment(A, "look", id="a"),
            chunk(tool_calls=[{"extra_content": SIGNATURE}]),
            chunk("stop"),
        ),
    )
    block = {"type": "reasoning.text", "index": 0}
    details = [block | {"text": "Let me.", "signature": "S"}, block | {"text": "More"}]
    assert reply.extra["message"] == {"reasoning_details": details}
    assert reply.extra["calls"] == {"0": {"extra_content": SIGNATURE}}


async def test_comments_pings_and_any_line_ending_are_passed_over():
    screen = Screen()
    stream = raw_stream(
        "\ufeff: PROCESSING\n\n",
        {"choices": [], "prompt_filter_results": []},
        "event: ping\ndata: still here\n\n",
        f"data:{json.dumps(chunk(content='a' + chr(0x2028)), ensure_ascii=False)}\r\n\r\n",
        chunk(content="\ud83d"),
        chunk("stop", content="\ude00"),
        COUNTED,
        "data: [DONE]",
    )
    reply = await read_stream("chat", stream, screen)
    assert reply.text == screen.seen == "a\u2028😀"


ENDINGS = {
    "in a chunk of its own": ([chunk("stop"), COUNTED, DONE], TokenCounts(100, 10)),
    "with the ending": ([chunk("stop", USAGE)], TokenCounts(100, 10)),
    "in place of an ending": ([COUNTED, DONE], TokenCounts(100, 10)),
    "under x_groq": ([chunk("stop") | {"x_groq": {"usage": USAGE}}], TokenCounts(100, 10)),
    "nowhere": ([chunk("stop"), DONE], None),
    "before the last output": ([COUNTED, chunk("stop", content="!"), DONE], None),
}


@pytest.mark.parametrize(("events", "tokens"), ENDINGS.values(), ids=ENDINGS)
async def test_usage_counts_only_if_it_covers_the_whole_reply(events, tokens):
    reply = await read_stream("chat", raw_stream(chunk(content="Yes"), *events))
    assert reply.tokens == tokens


async def test_a_cost_in_the_headers_of_a_stream_is_not_its_bill():
    headers = {"x-litellm-response-cost": "0.000001"}
    stream = raw_stream(chunk("stop", USAGE, content="Yes"), headers=headers)
    assert (await read_stream("chat", stream)).bill is None


async def test_a_later_ending_does_not_hide_that_the_reply_was_cut_short():
    stream = raw_stream(chunk("length", content="Yes, but"), chunk("stop", USAGE), DONE)
    assert (await read_stream("chat", stream)).ending == "length"


@pytest.mark.parametrize(
    ("api", "events"),
    [
        ("chat", []),
        ("chat", [chunk(content="Ye"), DONE]),
        ("chat", [chunk(content="Ye", usage=USAGE)]),
        ("responses", [text_event("Ye"), item_event("done", message_item("Ye")), DONE]),
    ],
)
async def test_a_stream_with_no_ending_is_a_lost_call(api, events):
    error = await failure_of(api, *events)
    assert (error.reason, error.billed, error.reply.tokens) == ("connection", True, None)


LIMITED = {"code": "rate_limit_exceeded", "message": "Slow down."}
ERRORS = [
    ("chat", {"error": LIMITED}),
    ("chat", {"choices": [{"delta": {}, "finish_reason": "error", "error": LIMITED}]}),
    ("chat", f"event: error\ndata: {json.dumps(LIMITED)}\n\n"),
    ("responses", {"type": "error", **LIMITED}),
    ("responses", {"type": "response.failed", "response": {"status": "failed", "error": LIMITED}}),
]


@pytest.mark.parametrize(("api", "event"), ERRORS)
async def test_an_error_keeps_its_kind_and_is_billed_once_the_model_has_written(api, event):
    opening = chunk(role="assistant") if api == "chat" else {"type": "response.created"}
    written = chunk(content="Ye", usage=USAGE) if api == "chat" else text_event("Ye")
    early = await failure_of(api, opening, event)
    late = await failure_of(api, opening, written, event)
    assert (early.reason, early.billed) == ("rate_limit", False)
    assert (late.reason, late.billed, late.reply.tokens) == ("rate_limit", True, None)


@pytest.mark.parametrize("data", ['{"choices": [', "[]", "7", '{"type": 1, "choices": [1]}'])
async def test_a_malformed_chunk_spoils_the_reply(api, data):
    error = await failure_of(api, f"data: {data}\n\n")
    assert (error.reason, error.billed) == ("bad_reply", True)


@pytest.mark.parametrize(
    ("limit", "events"),
    [
        ("MAX_STREAM_CHARS", [{"choices": []}] * 100),
        ("MAX_REPLY_BYTES", [chunk(content="x" * 2000)]),
        ("MAX_REPLY_BYTES", [chunk("stop", content="x" * 200)] * 10),
    ],
)
async def test_a_stream_has_a_limit_on_its_size(monkeypatch, limit, events):
    monkeypatch.setattr(reader, limit, 1000)
    assert "the reply is over" in (await failure_of("chat", *events)).message


async def test_messages_are_joined_as_in_the_reply_and_commentary_is_left_out():
    items = [message_item("Hm.", phase="commentary"), message_item("One."), message_item("Two.")]
    events = []
    for item in items:
        text = text_event(item["content"][0]["text"])
        events += [item_event("added", item), text, item_event("done", item)]
    screen = Screen()
    # Its last event leaves the items out, as that of some gateways does.
    stream = raw_stream(*events, {"type": "response.completed", "response": responses_body()})
    assert (await read_stream("responses", stream, screen)).text == screen.seen == "One.\n\nTwo."


async def test_a_server_may_ignore_the_request_for_a_stream():
    reply = await read_stream("chat", Reply(body=chat_body(content="Yes.")))
    assert (reply.text, reply.tokens) == ("Yes.", TokenCounts(100, 10))


async def test_a_model_is_expected_to_begin_in_reasoning_by_its_name_until_it_does_not():
    model = Model("deepseek-r1", api="chat")
    server = replying_in_turn("One.", "Two.", "Hm.</think>Three.")
    screens = [Screen() for _ in range(4)]
    async with endpoint_of(model, server) as endpoint:
        for screen in screens:
            await send(endpoint, screen)
    assert [screen.seen for screen in screens] == ["", "Two.", "Hm.", "Three."]
    assert screens[2].was_taken_back
