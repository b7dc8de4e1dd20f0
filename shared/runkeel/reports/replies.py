"""Turning a person's reply to a listed wait into the command that settles it."""

from typing import NamedTuple

from runkeel.core.jsontext import Json, digest
from runkeel.core.waits import WAIT_TYPES
from runkeel.store.summaries import WaitSummary


class SettlingCommand(NamedTuple):
    """A command that settles a wait, as `Client.send` takes it."""

    name: str
    fields: Json


def settling_command(wait: WaitSummary, reply: Json, *, by: str) -> SettlingCommand:
    """Return the command that gives a wait this reply, such as `{"verdict": "approve"}`.

    An edit that changes nothing is sent as a plain approval.
    """
    wait_type = WAIT_TYPES[wait.topic]
    assert wait_type.command is not None
    ids = {"tenant": wait.tenant, "run_id": wait.run_id, wait_type.id_field: wait.id}
    fields = reply | ids | {"by": by}
    if "arguments" in reply and digest(reply["arguments"]) == wait.arguments_hash:
        fields["arguments"] = None
    return SettlingCommand(wait_type.command.name, fields)
