"""The rules of a run, with no I/O and no clock."""
