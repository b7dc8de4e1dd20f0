"""What `runkeel worker` serves in the mail comparison."""

import os

from runkeel import Agent, tool
from tests.benchmarks.mail import sink
from tests.benchmarks.task import MODEL

SINK_URL = os.environ["MAIL_SINK_URL"]


async def send_mail(to: str) -> str:
    """Send a mail."""
    return await sink.send(SINK_URL, to)


async def find_mail(ctx, args) -> str | None:
    return sink.SENT if await sink.was_sent(SINK_URL, args["to"]) else None


mailer = Agent(name="mailer", model=MODEL, tools=[tool(send_mail)])
reconciler = Agent(name="reconciler", model=MODEL, tools=[tool(reconcile=find_mail)(send_mail)])
