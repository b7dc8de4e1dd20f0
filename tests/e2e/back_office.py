"""The `invoices` example, with a schedule that ticks often enough for a test to count."""

from datetime import timedelta

from runkeel import Schedule
from runkeel_examples.invoices import invoices, lifespan

__all__ = ["invoices", "lifespan", "pulse"]

TICK = timedelta(seconds=2)

pulse = Schedule(
    "pulse", agent=invoices, input="Report.", every=TICK, missed="all", overlap="allow"
)
