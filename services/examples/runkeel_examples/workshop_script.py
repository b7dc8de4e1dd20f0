"""A scripted stand-in for the model of `workshop`. What it says comes from the tools' results."""

import json
import re

from runkeel.testing import Call, Conversation

REQUESTS = ["The acceptance of TW-A-02 is documented. Go ahead and close the card."]
ANSWERS: list[str] = []
# Sent beside them under --console, so that each of its pages has something to show.
MORE_REQUESTS = ["What is next for TW-A-01?", "What is next for TW-B-07?", "Close TW-A-01."]

_CARD_ID = re.compile(r"\b[A-Z]+(?:-[A-Z0-9]+)+\b")
_CLOSE = re.compile(r"\bclose\b|\b(as|to) (closed|done)\b", re.IGNORECASE)


def script(conversation: Conversation) -> str | Call:
    """Read the card that the user names, close it if they ask, and describe it."""
    named = _CARD_ID.search(conversation.input)
    if named is None:
        return "Which card do you mean? Please give me its id."
    card_id, results = named[0], conversation.results
    if not results:
        return Call("read_card", card_id=card_id)
    if not results[0].startswith("{"):
        return f"I could not find {card_id}: {results[0].removeprefix('Error: ')}."
    card = json.loads(results[0])
    if len(results) == 1:
        if card["status"] != "closed" and _CLOSE.search(conversation.input):
            return Call("close_card", card_id=card["id"], note="Closed on request.")
        return _describe(card)
    # After an edit, a line that tells of it comes before the result.
    outcome = results[-1].rpartition("\n")[2]
    if outcome.startswith("{"):
        return _describe(json.loads(outcome))
    return f"I changed nothing. {_describe(card)}"


def _describe(card: dict[str, str]) -> str:
    check = f"Its next check: {card['next_check']}." if card["next_check"] else "No check is due."
    return f"Card {card['id']} is {card['status']}. {check}"
