"""Reading from a provider's refusal which parts of the history may have caused it."""

from runkeel.core.transcript import HistoryObjection
from runkeel.models.providers import phrases
from runkeel.models.wire import ModelError


def objection_in(error: ModelError, author_id: str) -> HistoryObjection | None:
    """Return all that is worth changing in the history. The core tries one part at a time.

    Few providers say which message they refuse. So an error that names no other cause puts the
    session's earlier turns under suspicion.
    """
    if error.billed:
        return None
    if error.reason == "refused":
        # A filter that refuses a request is not to be got round. But a tool's result that it has
        # stopped once must not stop every later turn.
        return HistoryObjection(unanswered=True)
    text = error.message
    if error.reason != "bad_request" or phrases.NOT_ABOUT_HISTORY.search(text):
        return None
    return HistoryObjection(
        extras_by=author_id if phrases.ABOUT_EXTRAS.search(text) else None,
        attachments=phrases.ABOUT_ATTACHMENTS.search(text) is not None,
        form_of="all_turns" if phrases.ABOUT_FORM.search(text) else "earlier_turns",
        unanswered=True,
        earlier_turns=True,
    )
