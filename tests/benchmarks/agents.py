"""What `runkeel worker` serves in the benchmark."""

from runkeel import Agent, Limits, Tenant, tool
from tests.benchmarks.task import INSTRUCTIONS, MANY_TENANTS, MAX_STEPS, MODEL, NEW_TENANTS, record


async def lookup(key: str) -> str:
    """Return the record stored under a key."""
    return record(key)


def agent(name: str, effect: str = "read", **options) -> Agent:
    return Agent(
        name=name,
        model=MODEL,
        instructions=INSTRUCTIONS,
        tools=[tool(effect=effect, **options)(lookup)],
        limits=Limits(max_steps=MAX_STEPS),
    )


bench = agent("bench")
# The same function, so that the two agents differ only in what runkeel does around a call.
writer = agent("writer", effect="write")
gated = agent("gated", approval=True)

# The cap is never reached: what is measured is that every call reserves against one row.
tenants = {"default": Tenant(), "capped": Tenant(budget_usd="1000000", period="month")}
tenants |= {f"tenant-{number}": Tenant() for number in range(MANY_TENANTS)}
tenants |= {f"new-{number}": Tenant() for number in range(NEW_TENANTS)}
