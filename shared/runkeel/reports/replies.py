"""Turning a person's reply to a listed wait into the command that settles it."""

from typing import NamedTuple

from runkeel.core.jsontext import Json, digest
from runkeel.core.verdicts import TARGETS
from runkeel.store.summaries import WaitSummary

_COMMANDS = {topic: (command, field) for command, (field, topic) in TARGETS.items()}


class SettlingCommand(NamedTuple):
    """A command that settles a wait, as `Client.send` takes it."""

    name: str
    fields: Json


def settling_command(wait: WaitSummary, reply: Json, *, by: str) -> SettlingCommand:
    """Return the command that gives a wait this reply, such as `{"verdict": "approve"}`.

    An edit that changes nothing is sent as a plain approval.
    """
    command, id_field = _COMMANDS[wait.topic]
    fields = reply | {"tenant": wait.tenant, "run_id": wait.run_id, id_field: wait.id, "by": by}
    if "arguments" in reply and digest(reply["arguments"]) == wait.arguments_hash:
        fields["arguments"] = None
    return SettlingCommand(command, fields)
