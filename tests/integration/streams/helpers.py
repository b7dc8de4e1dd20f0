"""What the tests of streams share: a reader as the docs describe one, and raw streams."""

import asyncio
import json

from runkeel.core.transcript import Message, Transcript
from runkeel.models.streams.reader import Listener
from runkeel.models.wire import Prompt
from runkeel.testing import Reply
from tests.integration.models.helpers import Toolbox, endpoint_of, local_model, replying_in_turn

STREAMED = {"stream": True, "reply_to": "reader"}
PROMPT = Prompt("Be brief.", [Message("user", "go")], tools=Toolbox().tools)


def deltas(harness):
    return [message.data for message in harness.live if message.name == "text.delta"]


def attempts(harness):
    """Return the text of each step and attempt. Each must come in order, with no gap or repeat."""
    texts = {}
    for delta in deltas(harness):
        key = delta["step"], delta["attempt"]
        assert key >= max(texts, default=key)
        assert delta["offset"] == len(texts.get(key, ""))
        texts[key] = texts.get(key, "") + delta["text"]
    return texts


def on_screen(harness):
    """Return what a reader is left with for each step."""
    latest = {step: text for (step, _), text in attempts(harness).items()}
    return {step: text for step, text in latest.items() if text}


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


class Screen:
    """A `Display` that remembers all that was ever shown on it."""

    def __init__(self):
        self.seen = ""
        self.was_taken_back = False

    def add(self, text):
        assert not self.was_taken_back
        self.seen += text

    def take_back(self):
        self.was_taken_back = True


def raw_stream(*events, **options):
    """Return a reply that is these events. Text is sent as it is, and anything else as data."""
    lines = (each if isinstance(each, str) else f"data: {json.dumps(each)}\n\n" for each in events)
    headers = {"content-type": "text/event-stream; charset=utf-8"} | options.pop("headers", {})
    return Reply(body="".join(lines).encode(), headers=headers, **options)


async def send(endpoint, screen=None):
    """Call an endpoint once. With a screen, the call is streamed."""
    request = endpoint.request(PROMPT, Transcript())
    listener = Listener(screen, on_output=lambda: None) if screen else None
    return await endpoint.send(request, None, None, listener=listener)


async def read_stream(api, reply, screen=None):
    async with endpoint_of(local_model(api), replying_in_turn(reply)) as endpoint:
        return await send(endpoint, screen or Screen())
