"""For the scripted models: the calls made since the user last spoke, each with its result."""

import json
from typing import Any, NamedTuple

from runkeel.testing import Conversation


class Made(NamedTuple):
    tool: str
    arguments: dict[str, Any]
    result: str

    @property
    def failed(self) -> bool:
        return self.result.startswith("Error: ")

    @property
    def value(self) -> Any:
        return json.loads(self.result)


def calls_of(conversation: Conversation) -> list[Made]:
    results = conversation.results
    asked = [c["function"] for m in conversation.messages for c in m.get("tool_calls") or ()]
    return [
        Made(call["name"], json.loads(call["arguments"]), result)
        for call, result in zip(asked[len(asked) - len(results) :], results, strict=True)
    ]
