"""Sending a command for a user: which ones each role may send, and which fields it may fill."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from runkeel import Rejected
from runkeel.client.base import new_id
from runkeel.client.encoding import encode_command
from runkeel.core.jsontext import Json
from runkeel.core.wire.commands import Command
from runkeel.logs import log
from runkeel.messages.catalog import COMMAND_MODELS, CommandOnAPause, RunCommand
from runkeel.messages.live import token_for_run
from runkeel.messages.reading import validate
from runkeel.users import Role, User
from runkeel_gateway.access import Access

# Each command that an end user may send, with the fields that they may give. A field or a command
# that runkeel gains is closed to them until it is listed here.
END_USER_FIELDS: Mapping[str, Collection[str]] = {
    "run": (
        *("tenant", "run_id", "agent", "input", "session_id", "on_busy", "attachments"),
        *("stream", "progress"),
    ),
    "cancel": ("tenant", "run_id", "reason"),
    "answer": ("tenant", "run_id", "question_id", "answer", "by"),
}
_CONTINUING = ("retry", "what_if")
COMMANDS_OF_ROLE: Mapping[Role, Collection[str]] = {
    "viewer": (),
    "approver": (
        *("decide", "resolve", "answer", "complete", "cancel", "retry", "what_if"),
        *("erase", "credit", "schedule", "pause", "resume"),
    ),
    "service": ("run", "cancel", "retry", "answer", "complete"),
    "caller": tuple(END_USER_FIELDS),
}
# A worker words a refusal for a trusted sender, and may name other agents or one of the staff. An
# end user gets its message only for these codes, which speak of nothing but the command itself.
_REFUSALS_SHOWN_WHOLE = (
    *("invalid_command", "too_large", "not_allowed", "run_id_conflict", "session_busy"),
    *("unknown_run", "unknown_tenant", "unknown_upload"),
)
_REFUSALS_REWORDED = {
    "unknown_agent": "agent: no worker serves it",
    "too_late": "the run has already ended, or its question was already settled",
}


class CheckedCommand(NamedTuple):
    """A command that its user may send: the fields to send, and what a worker will read in them."""

    fields: Json
    command: Command


async def check(access: Access, name: str, given: Json) -> CheckedCommand:
    """Return the command with all that the login decides filled in, or refuse it."""
    user = access.user
    if name not in COMMANDS_OF_ROLE[user.role]:
        raise Rejected("not_allowed", f"the role {user.role} cannot send {name}")
    fields = _given_fields(access, name, given)
    fields["tenant"] = access.tenant(fields.get("tenant"))
    names_its_sender = "by" in COMMAND_MODELS[name].model_fields
    if names_its_sender and fields.setdefault("by", user.name) != user.name:
        raise Rejected("not_allowed", "by: it is set from your login")
    if name == RunCommand.name:
        _fill_in_run(access, fields)
    elif name in _CONTINUING:
        fields.setdefault("new_run_id", new_id())

    # This also refuses a CloudEvent, whose `data` a worker would read in place of these fields.
    command = validate(name, fields)
    if (size := len(encode_command(fields))) > (most := access.limits.max_body_bytes):
        raise Rejected("too_large", f"the command is {size} bytes in ASCII; the limit is {most}")
    if isinstance(command, RunCommand):
        access.require_agent(command.agent)
        if user.is_end_user:
            _refuse_addresses(command)
    elif name in _CONTINUING and user.agents is not None:  # It starts a run of that run's agent.
        access.require_agent((await access.require_run(command.tenant, fields["run_id"])).agent)
    elif isinstance(command, CommandOnAPause) and not user.can_see(command.paused_tenant):
        raise Rejected("not_allowed", "all_tenants: only a user of all tenants can give it")
    elif user.is_end_user:
        # A worker would keep a `cancel` for an unknown id, and so stop another's future run.
        await access.require_run(command.tenant, fields["run_id"])
    return CheckedCommand(fields, command)


async def send(
    access: Access, checked: CheckedCommand, seconds: float | None = None
) -> Json | None:
    """Send a command, and wait for a worker to take it. By default that is only a short wait.

    Returns the data of the event that answered, which may be empty and is not filtered for an end
    user, or None if no worker has taken the command yet. Raises `Rejected` if one refused it.
    """
    command = checked.command
    seconds = access.seconds_to_wait(seconds)
    names = {"tenant": command.tenant, "run_id": command.answered_under}
    log.info("sending a command", command=command.name, by=access.user.name, **names)
    try:
        answer = await access.client.send(command.name, checked.fields, wait=seconds or None)
    except TimeoutError:
        return None
    except Rejected as error:
        raise refusal_for(access.user, error) from None
    return answer if seconds else None


def refusal_for(user: User, error: Rejected) -> Rejected:
    """Return a worker's refusal in words that the user may read."""
    if not user.is_end_user or error.code in _REFUSALS_SHOWN_WHOLE:
        return error
    return Rejected(error.code, _REFUSALS_REWORDED.get(error.code, "a worker refused the command"))


def labels_of(user: User) -> dict[str, str]:
    """Return the fields that make a run or an upload an end user's own, and erasable as theirs."""
    if not user.is_end_user:
        return {}
    return {"requested_by": user.name, "data_subject": user.name.strip()}


def _given_fields(access: Access, name: str, given: Json) -> Json:
    """Return the fields that have a value. An end user may give only some of the command's."""
    known = COMMAND_MODELS[name].model_fields
    fields = {key: value for key, value in given.items() if value is not None or key not in known}
    if access.user.is_end_user:
        for field in fields:
            if field in known and field not in END_USER_FIELDS[name]:
                raise Rejected("not_allowed", f"{field}: an end user cannot give it")
    return fields


def _fill_in_run(access: Access, fields: Json) -> None:
    user = access.user
    fields.setdefault("run_id", new_id())
    if fields.get("stream"):
        fields.setdefault("reply_to", token_for_run(fields["tenant"], fields["run_id"]))
    if user.is_end_user:
        fields.update(labels_of(user), context=user.context, private=True)


def _refuse_addresses(command: RunCommand) -> None:
    """The model's server would fetch an attachment's address from inside its own network."""
    if any(not each.url.startswith(("upload:", "data:")) for each in command.attachments or ()):
        raise Rejected("not_allowed", "attachments: give an upload of your own, or a data: URL")
