"""Making one tool call through the real engine."""

import json
from contextlib import asynccontextmanager

from runkeel import Agent
from runkeel.testing import Call, Harness, ScriptedModel


def make_listed_calls(conversation):
    """Make the calls that the input lists, one a step, and answer with their results."""
    calls = json.loads(conversation.input)
    if conversation.step < len(calls):
        name, arguments = calls[conversation.step]
        return Call(name, **arguments)
    return json.dumps(conversation.results)


class ToolCaller(Harness):
    """A harness whose model makes whichever call a test names."""

    async def start(self, name, /, **arguments):
        return await self.run(json.dumps([[name, arguments]]))

    async def call(self, name, /, **arguments):
        """Make one call, and return what the model is told."""
        [result] = results(await self.start(name, **arguments))
        return result


def results(run):
    assert run.status == "completed", run
    return json.loads(run.output)


@asynccontextmanager
async def serving(*tools, **options):
    model = ScriptedModel(make_listed_calls)
    async with ToolCaller(Agent(name="user", model="m", tools=tools), model, **options) as caller:
        caller.model = model
        yield caller
