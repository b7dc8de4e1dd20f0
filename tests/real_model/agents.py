"""What the worker serves in a real-model run."""

from dataclasses import replace
from typing import Literal

from pydantic import BaseModel

from runkeel import Agent
from tests.real_model.local import model
from tests.real_model.workshop import workshop as workshop


class Status(BaseModel):
    card_id: str
    status: Literal["open", "inspected", "closed"]


typed = Agent(name="typed", model=model, instructions="Extract the card's status.", output=Status)
capped = Agent(name="capped", model=replace(model, max_output_tokens=16), max_repairs=0)
talker = Agent(name="talker", model=model)
