"""For the scripted models: the calls made since the user last spoke, each with its result."""

import json
from typing import Any, NamedTuple

from runkeel.testing import Conversation


class FinishedCall(NamedTuple):
    """A tool call that the model made, with the result that it was given."""

    tool: str
    arguments: dict[str, Any]
    result: str

    @property
    def failed(self) -> bool:
        return self.result.startswith("Error: ")

    @property
    def value(self) -> Any:
        """The result, read as JSON."""
        return json.loads(self.result)


def calls_of(conversation: Conversation) -> list[FinishedCall]:
    """Return the calls made since the user last spoke, oldest first."""
    results = conversation.results
    all_calls = [
        call["function"]
        for message in conversation.messages
        for call in message.get("tool_calls") or ()
    ]
    this_turn = all_calls[len(all_calls) - len(results) :]
    return [
        FinishedCall(call["name"], json.loads(call["arguments"]), result)
        for call, result in zip(this_turn, results, strict=True)
    ]
