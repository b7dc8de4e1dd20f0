"""What the tests of reading a stream share."""

import asyncio

from runkeel.testing import Call, Reply
from tests.support.workers import PATIENCE

REMARK = "Let me look. "
ANSWER = "It ships tomorrow 🚚, before noon."


def two_steps(tool="echo", **how):
    """Return a script with a remark beside a call, and then an answer that is written `how`."""
    arguments = {"text": "x"} if tool == "echo" else {"cents": 5}
    return [Reply(text=REMARK, calls=[Call(tool, **arguments)]), Reply(text=ANSWER, **how)]


class Screen:
    """A reader that trusts its stream: offset 0 replaces a step's text, and the rest is added."""

    def __init__(self):
        self.events = []
        self._texts = {}

    @property
    def texts(self):
        return {step: text for step, text in self._texts.items() if text}

    @property
    def names(self):
        """The names of what it was given, with one for each series of deltas."""
        names = [event.name for event in self.events]
        return [
            name
            for name, before in zip(names, [None, *names], strict=False)
            if not name == before == "text.delta"
        ]

    def show(self, event):
        self.events.append(event)
        if event.name == "text.delta":
            step, offset = event.data["step"], event.data["offset"]
            shown = self._texts.get(step, "")
            assert offset in (0, len(shown))
            self._texts[step] = shown[:offset] + event.data["text"]

    async def read(self, stream, until=lambda event: False):
        """Read to the stream's end, or up to an event for which `until` is true."""
        async with asyncio.timeout(PATIENCE):
            async for event in stream:
                self.show(event)
                if until(event):
                    break
        return self
