"""The things that a tool call can wait for, with one type for each.

To add a kind of wait, write one module here with its command, its two events and its subclass of
`Wait`, and add that subclass to `WAIT_TYPES`.
"""

from runkeel.core.jsontext import Json
from runkeel.core.waits.approval import ApprovalWait
from runkeel.core.waits.base import CallResult, Decision, DecisionCommand, Wait
from runkeel.core.waits.deferred import CompleteCommand, DeferredWait
from runkeel.core.waits.postponed import PostponedResult
from runkeel.core.waits.question import QuestionWait
from runkeel.core.waits.sleep import SleepWait
from runkeel.core.waits.unknown_outcome import UnknownOutcomeWait

__all__ = [
    "WAIT_TYPES",
    "ApprovalWait",
    "CallResult",
    "CompleteCommand",
    "Decision",
    "DecisionCommand",
    "DeferredWait",
    "PostponedResult",
    "QuestionWait",
    "SleepWait",
    "UnknownOutcomeWait",
    "Wait",
    "read_wait",
    "wait_settled_by",
]

WAIT_TYPES: dict[str, type[Wait]] = {
    wait_type.topic: wait_type
    for wait_type in (ApprovalWait, QuestionWait, UnknownOutcomeWait, DeferredWait, SleepWait)
}


def read_wait(topic: str, details: Json) -> Wait:
    """Return the wait that an entry or a row stores as a topic and its details."""
    return WAIT_TYPES[topic].from_details(details)


def wait_settled_by(command: str) -> type[Wait]:
    """Return the kind of wait that the command of this name settles."""
    kinds = WAIT_TYPES.values()
    return next(each for each in kinds if each.command and each.command.name == command)
