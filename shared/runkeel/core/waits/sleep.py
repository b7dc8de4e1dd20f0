"""The wait for a time, after which a call gets a result that is already known."""

from dataclasses import dataclass

from runkeel.core.entries import ToolFinished
from runkeel.core.waits.postponed import PostponedResult


@dataclass(frozen=True, kw_only=True)
class SleepWait(PostponedResult):
    """A call whose tool returned `Sleep`. It is only an entry in the journal and a timer."""

    topic = "sleep"
    noun = "sleep"
    opened_event = None
    settled_event = None

    result: str

    def after_expiry(self, call_id: str) -> ToolFinished:
        return ToolFinished(call_id=call_id, outcome="done", content=self.result)

    def after_stop(self, call_id: str) -> ToolFinished:
        """Return the result of a sleep that was cut short.

        Whatever the tool did before it returned is done, but the time has not passed.
        """
        if self.has_effect:
            content = f"{self.result}\n[This took effect, but the wait after it was cut short.]"
            return ToolFinished(call_id=call_id, outcome="done", content=content)
        content = "Interrupted: the run ended before the wait was over."
        return ToolFinished(call_id=call_id, outcome="interrupted", content=content)
