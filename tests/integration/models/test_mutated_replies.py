"""No reply crashes a worker, wedges a run or leaves history that cannot be sent again."""

import asyncio
import json
import random
from collections import Counter

from runkeel import HostedTool, Limits
from runkeel.core.jsontext import dumps
from runkeel.core.request import ToolCallSpec
from runkeel.core.transcript import Message, Transcript
from runkeel.models.replies import sendable_calls
from runkeel.models.wire import ModelError, Prompt
from runkeel.testing import Harness, Reply, ScriptedModel
from tests.integration.models.helpers import REPLIES_WITH_EXTRAS, endpoint_of, local_model

JUNK = [
    *(None, True, 0, -1, 1.5, 10**40, float("nan"), float("inf"), [], {}, [None], [[]], [{}]),
    *("", " ", "\x00", "\ud800", "{", "[]", "null", '"x"', "é" * 5000, "r00000100", "c1"),
    *("user", "tool", "message", "reasoning", "function_call", "refusal", "length", "incomplete"),
    *({"type": "refusal"}, {"type": "text"}, {"text": 1}, json.loads("[" * 200 + "]" * 200)),
]
FIELDS = ("error", "type", "role", "content", "refusal", "status", "tool_call_id", "tool_usage")


def copy(value):
    return json.loads(json.dumps(value))


def places(value, depth=8):
    if depth and isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key], depth - 1)


def mutated(api, rng):
    body = json.loads(json.dumps(REPLIES_WITH_EXTRAS[api]).replace('"send"', '"look"'))
    for _ in range(rng.randint(1, 3)):
        parent, key = rng.choice(list(places(body)) or [({"a": 0}, "a")])
        match rng.randrange(6):
            case 0:
                del parent[key]
            case 1 if isinstance(parent, list):
                parent.insert(rng.randrange(len(parent) + 1), copy(parent[key]))
            case 1:
                parent[rng.choice(FIELDS)] = copy(rng.choice(JUNK))
            case 2:
                parent[key] = [parent[key]]
            case _:
                parent[key] = copy(rng.choice(JUNK))
    return body


async def test_a_reply_is_either_a_fault_or_fit_to_store_and_send_back(api):
    rng, outcomes = random.Random(1), Counter()

    def script(asked):
        json.dumps(asked.body, allow_nan=False, ensure_ascii=False).encode()
        return Reply(body=mutated(api, rng))

    model = local_model(api, hosted_tools=[HostedTool("web_search")] * (api == "responses"))
    async with endpoint_of(model, server := ScriptedModel(script)) as endpoint:
        for _ in range(400):
            transcript = Transcript()
            for _ in range(3):
                transcript.add(Message("user", "go"))
                request = endpoint.request(Prompt("", transcript.messages), transcript)
                try:
                    reply = await endpoint.send(request, None, None)
                except ModelError as fault:
                    assert not server.errors, server.requests[-1].body
                    outcomes[fault.reason] += 1
                    continue
                outcomes[reply.ending] += 1
                calls = [ToolCallSpec(*call, "read") for call in sendable_calls(reply, transcript)]
                text, extra = json.loads(dumps([reply.text, reply.extra]))
                assert isinstance(text, str)
                transcript.add(Message("assistant", text, calls, extra=extra))
                for call in calls:
                    transcript.add(Message("tool", "seen", answers=call[0]))
    assert outcomes["stop"] > 100 < outcomes["bad_reply"]


async def test_every_run_ends_and_its_session_goes_on(api, toolbox):
    rng = random.Random(2)
    bodies = {f"s{n}": [mutated(api, rng) for _ in range(4)] for n in range(15)}
    server = ScriptedModel(
        lambda asked: Reply(body=left.pop()) if (left := bodies.get(asked.input)) else "Fine."
    )
    agent = toolbox.agent(local_model(api, retries=0), limits=Limits(max_repeats=10))
    async with Harness(agent, server) as harness:
        for suffix in ("", " again"):
            submits = (
                harness.client.submit("desk", each + suffix, session_id=each) for each in bodies
            )
            await harness.get((await asyncio.gather(*submits))[-1])
        ended = [event.data for event in harness.events if event.name == "run.finished"]
    first, second = ended[: len(bodies)], ended[len(bodies) :]
    codes = {run["error"]["code"] for run in first if run.get("error")}
    assert codes <= {"model_error", "refused", "invalid_output"}
    assert [run["output"] for run in second] == ["Fine."] * len(bodies)
    assert toolbox.done
