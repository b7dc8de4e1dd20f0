"""What puts a queued run ahead of others that have the same priority."""

from enum import IntEnum


class Precedence(IntEnum):
    """How far a run's work has come. Work that has begun is finished before more is begun."""

    NEW = 0
    RESUMED = 1  # It has waited for something since a model first answered it.
    CHILD = 2  # Its parent is waiting for it.
