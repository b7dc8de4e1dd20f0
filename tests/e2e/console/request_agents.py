"""One agent for each model API, named after it, and one whose instructions quote `context`."""

from dataclasses import replace

from runkeel import Agent
from tests.e2e.console.agents import MODEL, get_order

chat = Agent(name="chat", model=MODEL, instructions="Be brief.", tools=[get_order])
responses = replace(chat, name="responses", model=replace(MODEL, api="responses"))
personal = replace(chat, name="personal", instructions=lambda ctx: f"Serve {ctx.context['name']}.")
