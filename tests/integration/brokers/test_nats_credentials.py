"""Logging in to NATS with a `.creds` file, against a server in operator mode."""

import asyncio
import re

import pytest

from runkeel.brokers.registry import open_broker
from runkeel.errors import RunkeelError
from tests.integration.brokers.rig import Intake, Rig, event
from tests.support.nats_operator import NatsOperator, NKey, creds_from


@pytest.fixture(scope="module")
def operator():
    with NatsOperator() as server:
        yield server


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
async def test_a_creds_file_logs_a_worker_and_a_caller_in(operator, tmp_path, newline):
    creds = tmp_path / "user.creds"
    creds.write_text(creds_from(operator.account), newline=newline)
    async with Rig("nats", operator) as rig:
        broker, intake = await rig.adapter(f"{operator.url}?creds={creds}"), Intake()
        await rig.consume(broker, intake)
        await broker.send("run", b"command")
        await intake.has(b"command")
        async with broker.events() as events:
            await broker.publish(event(b"event"))
            assert await anext(events) == b"event"
        assert await broker.diagnose() == []


async def test_a_strangers_creds_are_refused_and_a_renewed_file_is_read(operator, tmp_path):
    creds = tmp_path / "user.creds"
    creds.write_text(creds_from(NKey("A")))
    broker = open_broker(f"{operator.url}?creds={creds}", "runkeel")
    with pytest.raises(RunkeelError, match="Authorization Violation"):
        await broker.connect()
    creds.write_text(creds_from(operator.account))
    await asyncio.sleep(0.1)  # For this long a failure to connect is shared, and not repeated.
    await broker.connect()
    await broker.close()


def test_a_mistyped_seed_is_named_and_not_shown(tmp_path):
    content = creds_from(NKey("A"))
    [seed] = re.findall(r"^SU\w+$", content, re.MULTILINE)
    mistyped = seed[:20] + ("A" if seed[20] != "A" else "B") + seed[21:]
    creds = tmp_path / "user.creds"
    creds.write_text(content.replace(seed, mistyped))
    with pytest.raises(RunkeelError, match=r"^The NKey seed in the .* file is damaged$"):
        open_broker(f"nats://127.0.0.1?creds={creds}", "runkeel")
