"""How runs, waits and events look on a terminal."""
