"""The engine: the part of runkeel that does what the core decides.

`commands` turns each command into rows, `run` carries one claimed run on, and `worker` has the
background tasks. `engine.py` wires them together.
"""
