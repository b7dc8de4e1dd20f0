"""A caller of runkeel that uses nothing but the public contract, on a plain NATS connection."""

import asyncio
from contextlib import asynccontextmanager

import nats
from pydantic_core import from_json, to_json


class Caller:
    """Sends commands, and waits for the one event that answers each: a result or an approval.

    The caller shares the machine, so it asks for no receipt from the stream and reads events
    without a consumer. The event that answers a request shows that both were stored.
    """

    def __init__(self, connection):
        self._connection = connection
        self._waiting: dict[str, asyncio.Future] = {}
        self.events_heard = 0

    async def send(self, command: str, **fields) -> None:
        await self._connection.publish(f"runkeel.commands.{command}", to_json(fields))

    async def ask(self, command: str, **fields) -> dict:
        """Send a command, and return the `data` of the event that answers it."""
        event = self._waiting[fields["run_id"]] = asyncio.get_running_loop().create_future()
        await self.send(command, **fields)
        return await event

    async def submit(self, run_id: str, prompt: str, agent: str = "bench", **fields) -> str:
        return output(await self.ask("run", run_id=run_id, agent=agent, input=prompt, **fields))

    async def submit_writes(self, run_id: str, prompt: str) -> str:
        """Do the same with the agent whose tool is a `write`."""
        return await self.submit(run_id, prompt, agent="writer")

    async def subscribe(self, subject: str, receive) -> None:
        await self._connection.subscribe(subject, cb=receive)

    async def receive(self, message) -> None:
        self.events_heard += 1
        data = from_json(message.data)["data"]
        if event := self._waiting.pop(data.get("run_id"), None):
            event.set_result(data)


def output(data: dict) -> str:
    if data.get("status") != "completed":
        raise RuntimeError(f"the run did not complete: {data}")
    return data["output"]


@asynccontextmanager
async def connect(url: str):
    async with await nats.connect(url) as connection:
        caller = Caller(connection)
        for name in ("run.finished", "approval.requested", "command.rejected"):
            await connection.subscribe(f"runkeel.events.{name}", cb=caller.receive)
        await connection.flush()
        yield caller
