"""Whether a worker could serve a module's agents, and count what they cost. No model is called."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import redirect_stdout

from runkeel.definitions.deployment import Deployment, load
from runkeel.definitions.model import Model
from runkeel.engine.engine import prepare
from runkeel.engine.plant import Runnable
from runkeel.engine.threads import where
from runkeel.errors import RunkeelError
from runkeel.messages.signatures import ApproverKeys
from runkeel.models.endpoint import http_client
from runkeel.store.clock import Clock
from runkeel_cli.checkup import Finding
from runkeel_cli.terminal import count
from runkeel_worker.settings import Settings

START_SECONDS = 60


async def check(module: str, settings: Settings) -> AsyncIterator[Finding]:
    # What the module prints must not end up in the report.
    with redirect_stdout(sys.stderr):
        deployment = load(module)
        agents = await _start(deployment)
    for name, agent in sorted(agents.items()):
        models = ", ".join(endpoint.model.name for endpoint in agent.endpoints)
        fine = Finding("ok", f"{name}: {count(len(agent.served.tools), 'tool')}; priced: {models}.")
        faults = [
            Finding(level, f"{name}: {x}") for level, x in _faults(agent, deployment, settings)
        ]
        for finding in faults or [fine]:
            yield finding
    if settings.approver_keys:
        ApproverKeys(settings.approver_keys)


async def _start(deployment: Deployment) -> dict[str, Runnable]:
    """As a worker does: with the lifespan entered and the toolkits opened."""
    try:
        async with asyncio.timeout(START_SECONDS), http_client() as http, deployment.open() as up:
            return prepare(deployment, up[0], http, Clock())
    except RunkeelError:
        raise
    except Exception as error:
        # The text of a user's exception may hold a secret.
        raise RunkeelError(f"the lifespan or a toolkit did not start: {where(error)}") from None


def _faults(agent: Runnable, deployment: Deployment, settings: Settings) -> Iterator[Finding]:
    tenants = deployment.tenants.listed.values()
    tenants_pay = bool(tenants) and all(tenant.api_key for tenant in tenants)
    for endpoint in agent.endpoints:
        model = endpoint.model
        if endpoint.listing.tariff is None:
            yield Finding(
                "warning",
                f"{model.name!r} has no known price, so its cost is neither counted nor capped: "
                "give it Model(price=Price(input=..., output=...)).",
            )
        if lacks_key(model, os.environ) and not tenants_pay:
            # A function may give each tenant a key, and cannot be asked for all of them.
            yield Finding(
                "warning" if callable(deployment.tenant_source) else "problem",
                f"{model.name!r} has no API key: set OPENAI_API_KEY.",
            )
    gates = (tool.gate for tool in agent.served.tools.values())
    if not settings.approver_keys and any(gate and gate.approvers for gate in gates):
        yield Finding(
            "warning",
            "its tools name approvers, but anyone can claim to be one: make keys with "
            "`runkeel keygen`, and set RUNKEEL_APPROVER_KEYS.",
        )


def lacks_key(model: Model, env: Mapping[str, str]) -> bool:
    """A server other than OpenAI's may need none."""
    elsewhere = model.base_url or env.get("OPENAI_BASE_URL")
    return not (elsewhere or model.api_key or env.get("OPENAI_API_KEY"))
