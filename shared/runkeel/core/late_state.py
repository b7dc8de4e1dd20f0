"""Changes to the state that were made by a thread which outlived its time-out.

The thread changed a copy of the state as it was when its attempt began. Other calls may have
changed the same fields since, and the late change must not undo theirs.
"""

from runkeel.core.jsontext import Json, digest

CHANGED_MEANWHILE = "another call changed the same fields while this one was running"
_NOTICE_START = "\n[This took effect, but the state was not changed: "


def basis_of(change: Json, state: Json) -> str:
    """Return a hash of what a state holds in the fields that a change sets."""
    return digest({name: state.get(name) for name in sorted(change)})[:16]


def state_unchanged_notice(cause: str) -> str:
    """Return the end of the result of a call that took effect and could not change the state."""
    return f"{_NOTICE_START}{cause}]"


def without_notice(result: str) -> str:
    """Return a result as the tool gave it. The notice is only for the model that made the call."""
    return result.partition(_NOTICE_START)[0]
