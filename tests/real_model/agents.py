"""The agents of a real-model run, on the API that REAL_MODEL_API names."""

import os
from dataclasses import replace
from typing import Literal

from pydantic import BaseModel

from runkeel import Agent, Limits, Model, Price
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


class Status(BaseModel):
    card_id: str
    status: Literal["open", "inspected", "closed"]


# The example's 45 seconds are too few for a CPU.
workshop = replace(
    example.workshop, model=model, limits=Limits(max_steps=4, max_cost_usd="0.05", max_seconds=3600)
)
typed = Agent(name="typed", model=model, instructions="Extract the card's status.", output=Status)
capped = Agent(name="capped", model=replace(model, max_output_tokens=16), max_repairs=0)
