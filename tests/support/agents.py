"""Small agents and tools for tests."""

from runkeel import Agent, Model, Price, tool

# A token in costs a millionth of a dollar, and a token out ten times that.
MODEL = Model("test-model", price=Price(input=1, output=10))


def agent(*tools, name="agent", model=MODEL, **options) -> Agent:
    return Agent(name=name, model=model, tools=list(tools), **options)


@tool(effect="read")
async def echo(text: str) -> str:
    """Return the text."""
    return text


def paying(paid: list, **options):
    """Return a `pay` tool that appends each amount to `paid`."""

    async def pay(cents: int) -> str:
        """Pay an amount."""
        paid.append(cents)
        return f"paid {cents}"

    return tool(pay, **options)


def events_named(harness, name: str) -> list[dict]:
    """Return the `data` of each event of that name."""
    return [event.data for event in harness.events if event.name == name]


def tool_results(harness) -> list[str]:
    """Return the tool results in the model's latest request."""
    return harness.model.requests[-1].results
