"""The command that settles a listed wait."""

from runkeel.core.jsontext import Json, digest
from runkeel.core.verdicts import TARGETS

_COMMANDS = {topic: (command, field) for command, (field, topic) in TARGETS.items()}


def reply_to(wait: Json, by: str, said: Json) -> tuple[str, Json]:
    """The command's name and fields. An edit that changes nothing is a plain approval."""
    command, id_field = _COMMANDS[wait["topic"]]
    named = {"tenant": wait["tenant"], "run_id": wait["run_id"], id_field: wait["id"], "by": by}
    unchanged = "arguments" in said and digest(said["arguments"]) == wait["arguments_hash"]
    return command, said | named | ({"arguments": None} if unchanged else {})
