"""Telling the events of a caller's request from those of another request with the same run id."""

from runkeel.messages.catalog import START_COMMAND_NAMES, RunCommand
from runkeel.messages.events import Event


class OwnEvents:
    """A filter on the events of a run id, for the sender of one `run` command.

    If the id is already in use, the other run's events can arrive before this command's rejection.
    """

    def __init__(self, command: RunCommand) -> None:
        self._command_id = command.command_id
        self._digest = command.first_entry().callers_digest
        self._run_is_ours = False

    def accept(self, event: Event) -> bool:
        """Return whether an event is about this request. Call it for each, in order of arrival."""
        if event.requestdigest is not None:
            self._run_is_ours = event.requestdigest == self._digest
            return self._run_is_ours
        if self._command_id is not None and event.data.get("command_id") == self._command_id:
            return True
        if event.name == "command.rejected":
            # A refused `run` or `retry` is another request. A refused `decide` is about the run.
            return self._run_is_ours and event.data.get("command") not in START_COMMAND_NAMES
        if event.name == "data.erased" or event.data.get("erased"):
            return self._run_is_ours
        return True  # It is from release 0.1.0, whose events do not say.
