"""What the command line advises when a worker or a tenant is missing."""

import asyncio
import os
from contextlib import asynccontextmanager
from functools import partial
from unittest.mock import patch

import pytest

from runkeel import Agent, Tenant
from runkeel.definitions.deployment import Deployment
from runkeel.testing import Reply
from runkeel.worker.settings import Settings
from runkeel_cli import send_command
from runkeel_examples.model_server import in_place_of_openai
from runkeel_worker.service import running
from tests.support.cli import Cli
from tests.support.workers import PATIENCE, eventually

HINT = "No worker has answered yet."
TWO_REQUESTS = b'{"run_id": "a", "input": "x"}\n{"run_id": "b", "input": "x"}'


@pytest.fixture(autouse=True)
def hint_at_once(monkeypatch):
    monkeypatch.setattr(send_command, "HINT_SECONDS", 0.05)
    with patch.dict(os.environ):
        yield


@asynccontextmanager
async def worker(**settings):
    """Run a worker that knows one tenant, and whose model is played as for `worker --script`."""
    deployment = Deployment([Agent(name="desk", model="m")], {"acme": Tenant()})
    refusal = Reply(status=400, body={"error": {"message": "the scripted model refuses"}})
    with in_place_of_openai([refusal]):
        async with running(deployment, Settings(http_port=0, grace_seconds=0, **settings)):
            yield


@pytest.fixture
async def cli(tmp_path):
    url = f"sqlite:///{tmp_path / 'runkeel.db'}"
    async with worker(database_url=url):
        yield partial(asyncio.to_thread, Cli(database_url=url))


@pytest.mark.parametrize("given", ["x", "--file=-"])
@pytest.mark.parametrize("through", ["database_url", "broker_url"])
async def test_with_no_worker_it_says_so_and_waits_for_one(
    given, through, tmp_path, nats, namespace
):
    settings = {"database_url": f"sqlite:///{tmp_path / 'runkeel.db'}", "namespace": namespace}
    settings |= {"broker_url": nats.url} if through == "broker_url" else {}
    await asyncio.to_thread(Cli(**settings), "migrate")
    cli = Cli(**{through: settings[through]}, namespace=namespace, tenant="acme")
    with patch.object(send_command, "print_line", wraps=send_command.print_line) as printed:
        submit = partial(
            cli, "submit", "desk", given, f"--timeout={PATIENCE}", stdin=TWO_REQUESTS, status=1
        )
        submitting = asyncio.create_task(asyncio.to_thread(submit))
        await eventually(lambda: printed.called)
    async with worker(**settings):
        assert (await submitting).err.count(HINT) == 1


async def test_requests_that_a_worker_has_taken_get_no_such_hint(cli):
    words = ("submit", "desk", "--file=-", "--tenant=acme", "--not-before=2100-01-01")
    await cli(*words, "--no-wait", stdin=TWO_REQUESTS)
    await cli("watch", "a", "--tenant=acme", "--timeout=0", status=4)
    assert HINT not in (await cli(*words, "--timeout=0.5", stdin=TWO_REQUESTS, status=4)).err


async def test_a_missing_tenant_is_asked_for_and_a_wrong_one_is_only_named(cli):
    one = await cli("submit", "desk", "x", status=3)
    assert one.err.endswith("'default' is not known; name one with --tenant\n")
    many = await cli("submit", "desk", "--file=-", stdin=TWO_REQUESTS, status=3)
    assert many.out.count("name one with --tenant") == 2
    wrong = await cli("submit", "desk", "x", "--tenant=globex", status=3)
    assert wrong.err.endswith("'globex' is not known\n")


async def test_a_scripted_models_errors_are_shown_with_no_word_masked(cli):
    failed = await cli("submit", "desk", "x", "--tenant=acme", "--quiet", status=1)
    assert "the scripted model refuses" in failed.err
