"""The real model as agents declare it, over the API that REAL_MODEL_API names."""

import os
from dataclasses import replace

from runkeel import Agent, Model, Price
from tests.real_model.llama import CONTEXT, NAME

# The examples' own time limits are too short for one core of a CPU.
MAX_SECONDS = 3600

model = Model(
    NAME,
    api=os.environ.get("REAL_MODEL_API", "chat"),
    price=Price(input=1, output=1),  # Made up, so that the cap below has something to count.
    temperature=0,
    max_output_tokens=400,
    context_window=CONTEXT,
    timeout=MAX_SECONDS,
    retries=1,
)


def on_real_model(agent: Agent) -> Agent:
    """Return an agent, and any children of it, with the real model, more time and a cap on cost."""
    return replace(
        agent,
        model=model,
        tools=[on_real_model(tool) if isinstance(tool, Agent) else tool for tool in agent.tools],
        limits=replace(agent.limits, max_seconds=MAX_SECONDS, max_cost_usd="0.05"),
    )
