"""Sending commands and awaiting their events."""
