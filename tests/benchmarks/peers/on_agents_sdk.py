"""The OpenAI Agents SDK on Chat Completions. It makes the model call itself and stores nothing."""

from contextlib import asynccontextmanager

from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_tracing_disabled

from tests.benchmarks.peers.loop import make_client
from tests.benchmarks.task import INSTRUCTIONS, MAX_STEPS, MODEL, record


@function_tool
async def lookup(key: str) -> str:
    """Return the record stored under a key."""
    return record(key)


@asynccontextmanager
async def runner(config):
    set_tracing_disabled(True)
    async with make_client(config) as client:
        model = OpenAIChatCompletionsModel(model=MODEL, openai_client=client)
        agent = Agent(name="bench", instructions=INSTRUCTIONS, tools=[lookup], model=model)

        async def submit(run_id, prompt):
            return (await Runner.run(agent, prompt, max_turns=MAX_STEPS)).final_output

        yield submit
