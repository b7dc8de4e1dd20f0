"""Sending `retry`, `cancel` or `resolve` to all the runs that match some filters."""
