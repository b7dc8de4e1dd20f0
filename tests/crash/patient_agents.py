"""The agents of the cluster form: those of `agents`, once for each of two providers.

They have the default number of retries, so only `patience` can carry a run through an outage.
"""

import os

from runkeel import Model
from tests.crash.agents import (
    PATIENCE_SECONDS,
    PRICE,
    STEADY,
    STEADY_URL,
    clerk_and_helper,
    tenants,
)

__all__ = ["clerk", "helper", "steady_clerk", "steady_helper", "tenants"]


def model(**changes):
    """Return the model. Its time-out is short, so that several calls hang within one outage."""
    settings = {"patience": PATIENCE_SECONDS, "timeout": 10, "max_output_tokens": 200} | changes
    return Model("scripted", api="chat", price=PRICE, **settings)


clerk, helper = clerk_and_helper(model())
steady_clerk, steady_helper = clerk_and_helper(model(base_url=os.environ[STEADY_URL]), STEADY)
