"""A production worker: the engine with its settings, health, metrics, logs of runs and traces.

`wiring.py` puts one together, for `runkeel worker` and for `Worker` alike.
"""
