"""Making one tool call through the real engine."""

import json
from contextlib import asynccontextmanager

from runkeel import Agent
from runkeel.testing import Call, Harness, ScriptedModel


def obey(conversation):
    """Makes the calls that the input lists, one a step, and answers with their results."""
    calls = json.loads(conversation.input)
    if conversation.step < len(calls):
        name, arguments = calls[conversation.step]
        return Call(name, **arguments)
    return json.dumps(conversation.results)


class Rig(Harness):
    async def start(self, name, /, **arguments):
        return await self.run(json.dumps([[name, arguments]]))

    async def call(self, name, /, **arguments):
        """What the model is told."""
        [told] = results(await self.start(name, **arguments))
        return told


def results(run):
    assert run.status == "completed", run
    return json.loads(run.output)


@asynccontextmanager
async def serving(*tools, **options):
    model = ScriptedModel(obey)
    async with Rig(Agent(name="user", model="m", tools=tools), model, **options) as rig:
        rig.model = model
        yield rig
