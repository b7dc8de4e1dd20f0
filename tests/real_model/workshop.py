"""The workshop example on the real model, over the API that REAL_MODEL_API names."""

import os
from dataclasses import replace

from runkeel import Limits, Model, Price
from runkeel_examples import workshop as example
from tests.real_model.llama import CONTEXT, NAME

model = Model(
    NAME,
    api=os.environ.get("REAL_MODEL_API", "chat"),
    price=Price(input=1, output=1),  # Made up, so that the cap below has something to count.
    max_output_tokens=120,
    context_window=CONTEXT,
    timeout=900,
    retries=1,
)

# The example's 45 seconds are too few for a CPU.
workshop = replace(
    example.workshop, model=model, limits=Limits(max_steps=4, max_cost_usd="0.05", max_seconds=3600)
)
