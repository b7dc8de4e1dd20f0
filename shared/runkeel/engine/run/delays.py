"""How long a model call is put off when it cannot be made yet."""

from runkeel.backoff import Backoff
from runkeel.core.entries import DelayReason, ModelCallDelayed
from runkeel.engine.run.context import RunContext

# These grow slowly, because a budget has room again as soon as another run's call is settled.
_DELAYS = Backoff(first=0.2, longest=10, growth=1.2)


def delayed(context: RunContext, reason: DelayReason) -> ModelCallDelayed:
    pause = _DELAYS.pause_after(context.run.model.delays)
    return ModelCallDelayed(reason=reason, until=context.time_in(pause))
