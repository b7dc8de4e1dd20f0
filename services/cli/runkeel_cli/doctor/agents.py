"""Whether a worker could serve a module's agents, and count what they cost. No model is called."""

import asyncio
import sys
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import redirect_stdout

import httpx2

from runkeel.definitions.deployment import Deployment, load
from runkeel.definitions.tenant import Tenant
from runkeel.definitions.tool import relies_on_names
from runkeel.engine.agents import (
    PreparedAgent,
    ServedAgents,
    prepare_agents,
    require_prices,
    tool_limits,
)
from runkeel.errors import RunkeelError, error_location
from runkeel.messages.signatures import ApproverKeys
from runkeel.models.server import Server, http_client
from runkeel.store.clock import Clock
from runkeel.store.database import Database
from runkeel.worker.settings import Settings
from runkeel_cli.doctor import Finding, schedules, versions
from runkeel_cli.terminal import count

START_SECONDS = 60


async def check(module: str, settings: Settings, db: Database | None) -> AsyncIterator[Finding]:
    """Check a module's agents and schedules, and the approvers' keys. `db` is None if unusable."""
    # What the module prints must not end up in the report.
    with redirect_stdout(sys.stderr):
        deployment = load(module)
        async with http_client() as http:
            agents = await _start(deployment, http)
    for name, agent in sorted((agent.label, agent) for agent in agents.all_versions):
        faults = list(_faults(agent, deployment, settings, http))
        for level, message in faults:
            yield Finding(level, f"{name}: {message}")
        if not faults:
            tools = count(len(agent.tools), "tool")
            models = ", ".join(endpoint.model.name for endpoint in agent.endpoints)
            yield Finding("ok", f"{name}: {tools}; priced: {models}.")
    for finding in await versions.check(agents, db):
        yield finding
    for finding in await schedules.compare(deployment, db):
        yield finding
    if settings.approver_keys:
        ApproverKeys(settings.approver_keys)  # It raises if a key cannot be used.


async def _start(deployment: Deployment, http: httpx2.AsyncClient) -> ServedAgents:
    """Prepare the agents as a worker does, with the lifespan entered and the toolkits opened."""
    try:
        async with asyncio.timeout(START_SECONDS), deployment.open() as opened:
            agents = prepare_agents(opened, http, Clock())
            require_prices(deployment, agents)
            tool_limits(agents)
            return agents
    except RunkeelError:
        raise
    except Exception as error:
        # The text of a user's exception may hold a secret.
        raise RunkeelError(
            f"the lifespan or a toolkit did not start: {error_location(error)}"
        ) from None


def _faults(
    agent: PreparedAgent, deployment: Deployment, settings: Settings, http: httpx2.AsyncClient
) -> Iterator[Finding]:
    for endpoint in agent.endpoints:
        name = endpoint.model.name
        if endpoint.facts.price is None:
            yield Finding(
                "warning",
                f"{name!r} has no known price, so its cost is neither counted nor capped: "
                "give it Model(price=Price(input=..., output=...)).",
            )
        if lacks_key(Server(endpoint.model, http), deployment.listed_tenants):
            yield Finding(
                # A function may give each tenant a key, and cannot be asked for all of them.
                "warning" if callable(deployment.tenant_source) else "problem",
                f"{name!r} has no API key: set OPENAI_API_KEY, or give Model(api_key=...).",
            )
    if agent.rules.patience is None:
        yield Finding(
            "warning",
            "its runs can fail within a minute when the provider is down: "
            "give it Model(patience=timedelta(hours=1)), or as long as its callers can wait.",
        )
    rules = (tool.approval_rule for tool in agent.tools.values())
    if not settings.approver_keys and any(map(relies_on_names, rules)):
        yield Finding(
            "warning",
            "its tools name approvers or a quorum, but names are only claims, so one person can "
            "give every yes: make keys with `runkeel keygen`, and set RUNKEEL_APPROVER_KEYS.",
        )


def lacks_key(server: Server, tenants: Iterable[Tenant]) -> bool:
    """Return whether any tenant would call OpenAI with no key. Other servers may need none."""
    keys = [tenant.api_key for tenant in tenants] or [None]
    return server.needs_key and not all(map(server.account, keys))
