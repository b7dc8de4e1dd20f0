"""What a peer's worker is given, and the steps of the agent that sends mail."""

import json
from dataclasses import dataclass

from tests.benchmarks.mail import sink
from tests.benchmarks.mail.forms import Outcome
from tests.benchmarks.peers.loop import UNKNOWN, Config, Message, Steps, tool_result

SEND_MAIL = {
    "name": "send_mail",
    "description": "Send a mail.",
    "parameters": {"type": "object", "properties": {"to": {"type": "string"}}, "required": ["to"]},
}


@dataclass
class MailSteps(Steps):
    """The agent's steps, with a tool that sends a mail to the sink."""

    sink_url: str
    tool = SEND_MAIL

    async def call_tool(self, call: Message) -> Message:
        if not self.guard.admits(call):
            return tool_result(call, UNKNOWN)
        to = json.loads(call["function"]["arguments"])["to"]
        return tool_result(call, await sink.send(self.sink_url, to))


@dataclass(frozen=True)
class Job:
    """The runs that a worker is to start or, after the kill, to see to their end."""

    config: Config  # For Temporal, `database_url` is the address of its server.
    steps: MailSteps
    prompts: dict[str, str]  # By run id.
    is_restart: bool


def outcome_of(answer: str) -> Outcome:
    return {sink.SENT: Outcome.COMPLETED, UNKNOWN: Outcome.TOLD_UNKNOWN}[answer]
