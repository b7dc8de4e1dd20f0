"""What a model sent goes back to it unchanged, and stored history can always be sent again."""

import asyncio
import json

from runkeel import Agent, ToolContext, tool
from runkeel.testing import Call, Harness, Reply, ScriptedModel
from tests.integration.models.helpers import (
    REPLIES_WITH_EXTRAS,
    chat_body,
    error_reply,
    function_call,
    local_model,
    replying_in_turn,
    responses_body,
    tool_call,
)
from tests.support.workers import eventually


async def test_reasoning_goes_back_unchanged_after_a_pause_and_a_restart(
    api, toolbox, database_url
):
    server = ScriptedModel([Reply(body=REPLIES_WITH_EXTRAS[api]), "Sent."])
    async with Harness(
        toolbox.agent(local_model(api)), server, database_url=database_url
    ) as harness:
        run = await harness.run("go")
        await harness.restart()
        assert (await harness.approve(run)).output == "Sent."
    body = server.requests[-1].body
    if api == "chat":
        assert body["messages"][1] == REPLIES_WITH_EXTRAS[api]["choices"][0]["message"]
    else:
        assert (body["input"][1:-1], body["store"]) == (REPLIES_WITH_EXTRAS[api]["output"], False)


async def test_calls_with_empty_ids_keep_distinct_ones_across_a_crash(api):
    keys = []

    @tool(effect="idempotent")
    async def look(ctx: ToolContext, what: str) -> str:
        """Look something up."""
        keys.append((what, ctx.idempotency_key))
        if len(keys) == 2:
            await asyncio.Future()
        return f"saw {what}"

    texts = ('{"what": "a"}', '{"what": "b"}')
    body = {
        "chat": chat_body(tool_calls=[tool_call(text, id="") for text in texts]),
        "responses": responses_body(*(function_call(text, call_id="") for text in texts)),
    }[api]
    server = ScriptedModel([Reply(body=body), Reply(body=body), "Done."])
    async with Harness(Agent(name="a", model=local_model(api), tools=[look]), server) as harness:
        run_id = await harness.client.submit("a", "go")
        await eventually(lambda: len(keys) == 2)
        await harness.restart()
        assert (await harness.get(run_id)).output == "Done."
    assert [what for what, _ in keys] == list("abbab")
    assert keys[1] == keys[2] and len(set(keys)) == 4
    earlier, messages = (request.messages for request in server.requests[1:])
    assert messages[: len(earlier)] == earlier
    asked = {c["id"]: c["function"]["arguments"] for m in messages for c in m.get("tool_calls", ())}
    results = {m["tool_call_id"]: m["content"] for m in messages if m["role"] == "tool"}
    assert len(asked) == 4
    assert results == {id: f"saw {json.loads(text)['what']}" for id, text in asked.items()}


async def test_reasoning_that_the_server_no_longer_takes_does_not_end_the_session(api, toolbox):
    def script(asked):
        if "stale" in str(asked.body):
            return error_reply(400, "The encrypted content could not be verified.")
        return Reply(text="Yes.", reasoning="fresh" if asked.step else "stale")

    async with Harness(toolbox.agent(local_model(api)), ScriptedModel(script)) as harness:
        runs = [await harness.run("go", session_id="s") for _ in range(2)]
    assert [(run.output, run.usage.retries) for run in runs] == [("Yes.", 0), ("Yes.", 1)]


async def test_a_refusal_that_withdrawing_reasoning_does_not_cure_is_a_bad_request(toolbox):
    server = replying_in_turn(
        Reply(calls=[Call("look")], reasoning="r"), error_reply(400, "Bad reasoning")
    )
    async with Harness(toolbox.agent(local_model()), server) as harness:
        run = await harness.run("go")
    assert (run.error.code, run.usage.retries) == ("bad_request", 1)


async def test_an_attachment_whose_address_has_expired_does_not_end_the_session(api, toolbox):
    def script(asked):
        gone = asked.input != "first" and "a.png" in str(asked.body)
        return error_reply(400, "Error while downloading") if gone else "Yes."

    image = [{"type": "image", "url": "http://127.0.0.1:1/a.png"}]
    async with Harness(toolbox.agent(local_model(api)), server := ScriptedModel(script)) as harness:
        await harness.run("first", session_id="s", attachments=image)
        assert (await harness.run("second", session_id="s")).output == "Yes."
        assert "no longer available" in str(server.requests[-1].body)
        own = await harness.run("third", attachments=image)
        assert (own.error.code, own.usage.retries) == ("bad_request", 0)


async def test_an_attachment_that_could_not_be_fetched_once_is_sent_in_the_next_turn(toolbox):
    def script(asked):
        is_down = asked.input == "second" and "a.png" in str(asked.body)
        return error_reply(400, "Timeout while downloading") if is_down else "Yes."

    image = [{"type": "image", "url": "http://127.0.0.1:1/a.png"}]
    async with Harness(toolbox.agent(local_model()), server := ScriptedModel(script)) as harness:
        await harness.run("first", session_id="s", attachments=image)
        for turn in ("second", "third"):
            assert (await harness.run(turn, session_id="s")).output == "Yes."
    assert ["a.png" in str(request.body) for request in server.requests] == [1, 1, 0, 1]
