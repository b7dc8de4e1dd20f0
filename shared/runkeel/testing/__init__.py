"""Test agents with no server and no key."""

from runkeel.testing.harness import Harness
from runkeel.testing.script import Call, Conversation, Reply
from runkeel.testing.scripted import ScriptedModel

__all__ = ["Call", "Conversation", "Harness", "Reply", "ScriptedModel"]
