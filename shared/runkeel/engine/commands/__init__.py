"""What each command does: one module for each, named after it, with a function `handle`.

A handler runs in one transaction and is safe to repeat, because a broker may deliver a command
twice. It returns whether the command was new, or raises `Rejected`. The commands that settle a
wait share one handler, in `settle`.
"""
