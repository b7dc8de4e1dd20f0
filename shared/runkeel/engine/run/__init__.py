"""Carrying one claimed run on, an action at a time."""
