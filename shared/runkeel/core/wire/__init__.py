"""The base types of commands and events.

They are in the core so that each kind of wait can declare its own command and events beside its
rules. `runkeel.messages` declares the others, and lists them all.
"""
