"""Keeping each end user's session to themselves.

This is checked under the session's lock. A check by the sender would let two people in at once.
"""

from runkeel.engine.commands.context import CommandContext
from runkeel.messages.catalog import RunCommand
from runkeel.messages.reading import Rejected
from runkeel.store import ownership
from runkeel.store.sessions import Session


async def require_session(context: CommandContext, command: RunCommand) -> None:
    """Raise `Rejected` unless the run may join its session, which is locked.

    A private session refuses even a trusted sender's run for another person. Otherwise an end user
    could take an id that the back end will use later, and read what it puts there.
    """
    if command.session_id is None:
        return
    connection, name = context.connection, command.requested_by
    session = Session(command.tenant, command.session_id)
    owner = await ownership.private_to(connection, session)
    if owner is not None and owner != name:
        raise _not_theirs()
    if owner is None and command.private:
        assert name is not None
        if await ownership.has_turns_of_others(connection, session, name):
            raise _not_theirs()
        await ownership.make_private(connection, session, name)


def _not_theirs() -> Rejected:
    return Rejected("not_allowed", "session_id: the session is not that of the run's requested_by")
