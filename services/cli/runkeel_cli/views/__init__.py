"""How runs, waits, events and reports look on a terminal."""
