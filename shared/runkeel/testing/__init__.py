"""Test agents with no server and no key."""
