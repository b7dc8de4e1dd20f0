"""Requests that schemathesis makes from the OpenAPI document, valid and not, meet no fault."""

import asyncio

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

from tests.integration.gateway.rig import gateway_with, token_of

pytestmark = pytest.mark.asyncio(loop_scope="module")

USERS = ("alice", "backend", "lead")


def send_generated_requests(url, modes, examples):
    document = schemathesis.openapi.from_url(f"{url}/openapi.json")
    sent = 0
    for operation in (found.ok() for found in document.get_all_operations()):
        for mode in modes:

            @seed(1)
            @settings(
                max_examples=examples,
                database=None,
                deadline=None,
                phases=[Phase.generate],
                suppress_health_check=list(HealthCheck),
            )
            @given(case=operation.as_strategy(generation_mode=mode))
            def meets_no_fault(case):
                nonlocal sent
                for name in USERS:
                    case.call_and_validate(
                        headers={"Authorization": f"Bearer {token_of(name)}"},
                        checks=[not_a_server_error, response_schema_conformance],
                    )
                    sent += 1

            if operation.path != "/healthz":
                meets_no_fault()
    return sent


# The worker draws its pauses in another thread, which Hypothesis takes for a strategy's doing.
@pytest.mark.filterwarnings("ignore:Do not use the `random` module")
@pytest.mark.parametrize(
    ("modes", "examples"),
    [
        # Most of the time goes to working out what would be invalid.
        pytest.param([GenerationMode.POSITIVE], 4, id="quick"),
        pytest.param(
            list(GenerationMode),
            100,
            id="long",
            marks=[pytest.mark.slow, pytest.mark.timeout(1200)],
        ),
    ],
)
async def test_no_request_is_answered_with_a_500(fleet, shops, log_in, modes, examples):
    for name in USERS:
        shops.users[name]["tenants"] = "all"  # So that a generated tenant gets past the login.
        shops.users[name].pop("agents", None)
    shops.save_users()
    # The simplest ids are the ones that are generated most, so those name something.
    alice = log_in("alice")
    await alice.run(run_id="0", session_id="0")
    await alice.start("refund", run_id="00")
    limits = {"confirm_seconds": 0.05, "max_wait_seconds": 0.1, "max_stream_seconds": 0.1}
    async with gateway_with(fleet.users_file, fleet.client, **limits) as url:
        sent = await asyncio.to_thread(send_generated_requests, url, modes, examples)
    assert sent > 10 * examples
