"""Readers of the runs that stream, which keep what they were shown for the checker."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from runkeel import Client
from tests.crash.plans import TOKEN

# A reader that has lost its broker's events finds the end in the record within a few seconds.
_LAST_LOOK_SECONDS = 60


@dataclass
class Viewing:
    """What one run's model wrote, and what its reader had on the screen."""

    written: list  # Each answer that the model began. No two are the same.
    replaced: list = field(default_factory=list)  # Each text that was taken off the screen again.
    text: str = ""
    has_ended: bool = False
    error: str | None = None

    @property
    def is_in_mid_reply(self):
        """Whether the reader has some of the latest answer, and half of it is still to come."""
        if not (self.text and self.written):
            return False
        latest = self.written[-1]
        return latest[: len(latest) // 2].startswith(self.text)


@asynccontextmanager
async def following(cluster):
    """Follow each streaming run that the cluster submits. Yields the viewings, by run id."""
    settings = {
        name: cluster.settings[name] for name in ("broker_url", "database_url", "namespace")
    }
    viewings, readers = {}, {}

    def start_new_readers():
        for plan in cluster.plans.values():
            if plan.streams and plan.id not in viewings:
                provider = (
                    cluster.steady_provider if plan.uses_steady_provider else cluster.provider
                )
                viewings[plan.id] = Viewing(provider.answers[plan.id])
                readers[plan.id] = asyncio.create_task(_view(client, plan, viewings[plan.id]))

    async def keep_starting():
        while True:
            start_new_readers()
            await asyncio.sleep(0.1)

    # The subscription to the events is made now, while the broker is sure to be up.
    async with Client(**settings) as client, client.events("none"):
        starting = asyncio.create_task(keep_starting())
        try:
            yield viewings
            start_new_readers()
            if due := [task for run, task in readers.items() if run in cluster.finished]:
                await asyncio.wait(due, timeout=_LAST_LOOK_SECONDS)
        finally:
            for task in (starting, *readers.values()):
                task.cancel()
            await asyncio.wait([starting, *readers.values()])


async def _view(client, plan, viewing):
    """Go by the deltas alone, as a browser would."""
    try:
        async with client.follow(plan.id, tenant=plan.tenant, reply_to=TOKEN) as stream:
            async for event in stream:
                if event.name != "text.delta":
                    continue
                if event.data["offset"] == 0 and viewing.text:
                    viewing.replaced.append(viewing.text)
                    viewing.text = ""
                viewing.text += event.data["text"]
        viewing.has_ended = True
    except Exception as error:
        viewing.error = repr(error)
