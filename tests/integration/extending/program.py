"""Registers the wait and the command beside this file, uses them, and prints what happened.

It is a process of its own, because the catalogue is worked out when runkeel is imported.
"""

import asyncio
import json
from pathlib import Path

from runkeel.core.times import SECOND
from runkeel.core.waits import WAIT_TYPES
from runkeel.core.wire.commands import Command
from runkeel.core.wire.fields import Id
from tests.integration.extending.delivery import DeliveryWait


class NudgeCommand(Command):
    """Make a run give up."""

    name = "nudge"

    run_id: Id


def register():
    WAIT_TYPES[DeliveryWait.topic] = DeliveryWait

    from runkeel.engine import commands
    from runkeel.messages.catalog import COMMAND_MODELS

    COMMAND_MODELS[NudgeCommand.name] = NudgeCommand
    commands.__path__.append(str(Path(__file__).parent))  # As if nudge.py were in that package.


async def use():
    from runkeel.definitions.builtins import local_tool
    from runkeel.messages.asyncapi import document
    from runkeel.testing import Call, Harness, ScriptedModel
    from tests.support.agents import agent

    def expect(parcel: str):
        """Wait for a parcel."""

    def open_wait(run, call, rules, args):
        return [call.open_wait(DeliveryWait(**args), expires_at=run.times.now + 60 * SECOND)]

    def script(conversation):
        return conversation.results[0] if conversation.results else Call("expect", parcel="a box")

    async with Harness(agent(local_tool(expect, open_wait)), ScriptedModel(script)) as harness:
        runs = {name: await harness.run("", run_id=name) for name in ("met", "nudged", "late")}
        [asked, *_] = [event.data for event in harness.events if event.name == "delivery.expected"]
        await harness.restart()
        first = {"run_id": "met", "delivery_id": asked["delivery_id"], "by": "ann"}
        for change in ({}, {}, {"by": "bob"}, {"condition": "broken"}):
            await harness.client.send("confirm", first | change)
            await harness.get("met")
        await harness.client.send("nudge", {"run_id": "nudged"})
        await harness.get("nudged")
        await harness.advance(61)
        ended = {name: await harness.get(run) for name, run in runs.items()}
        return {
            "outputs": {name: run.output or run.error.message for name, run in ended.items()},
            "events": [
                [event.subject, event.data.get("verdict") or event.data["error"]["code"]]
                for event in harness.events
                if event.name in ("delivery.ended", "command.rejected")
            ],
            "channels": list(document()["channels"]),
        }


if __name__ == "__main__":
    register()
    print(json.dumps(asyncio.run(use())))
