"""A back office's day on real workers, PostgreSQL and NATS, with workers killed along the way.

All commands come from a stock NATS client, and the services' own records are the evidence.
"""

import asyncio
import json
from collections import Counter
from contextlib import ExitStack
from datetime import UTC, datetime
from itertools import cycle, pairwise

import nats as nats_client
import pytest

from runkeel.testing import ScriptedModel
from runkeel_examples.invoices_script import script
from runkeel_examples.invoices_services import DELIVERED, NEW_SUPPLIER, Services
from tests.e2e import back_office
from tests.support.forks import ForkedWorker
from tests.support.stock_clients import StockNats
from tests.support.targets import most_in_any_window
from tests.support.workers import eventually

BATCH = [f"INV-{number}" for number in range(1, 201)]
URGENT = "INV-900"
TICKS = "runkeel:schedule/pulse/"
LONG_PATIENCE = 400


class Office:
    """Two workers, the services that they call, and a caller that hears every event."""

    def __init__(self, workers, caller, services):
        self.services = services
        self._victims = cycle(workers)
        self._caller = caller
        self._events = {}  # By id, which a repeat shares.

    async def hear(self, message):
        event = json.loads(message.data)
        self._events[event["id"]] = event

    def heard(self, name, **fields):
        """Return the data of each event of that name which has these fields."""
        named = (
            each["data"] for each in self._events.values() if each["type"] == f"runkeel.{name}"
        )
        return [data for data in named if fields.items() <= data.items()]

    def ticks(self):
        """Return the time of each tick whose run has completed, once for each such run."""
        run_ids = (data["run_id"] for data in self.heard("run.finished", status="completed"))
        times = (run_id.removeprefix(TICKS) for run_id in run_ids if run_id.startswith(TICKS))
        return sorted(map(datetime.fromisoformat, times))

    async def send(self, command, *bodies):
        await self._caller.publish(command, *(json.dumps(body).encode() for body in bodies))

    async def kill_a_worker(self):
        """Kill the worker that has lived longest, and start another in its place."""
        victim = next(self._victims)
        victim.kill()
        await asyncio.to_thread(victim.start)

    async def wait_for_look_ups(self, count):
        await eventually(lambda: len(self.services.look_ups()) >= count, LONG_PATIENCE)


@pytest.fixture
async def office(nats, postgres_url, namespace, tmp_path):
    services = Services(tmp_path / "records.db")
    services.confirm_supplier(NEW_SUPPLIER)
    with ExitStack() as stack:
        settings = {
            "database_url": postgres_url,
            "broker_url": nats.url,
            "namespace": namespace,
            "lease_seconds": 4,
            "concurrency": 20,
            "model_url": stack.enter_context(ScriptedModel(script).serve()),
            "env": {"RUNKEEL_EXAMPLE_RECORDS": str(tmp_path / "records.db")},
        }
        workers = [ForkedWorker(back_office.__name__, **settings) for _ in range(2)]
        workers[0].migrate()
        office = Office(workers, StockNats(nats.url, namespace), services)
        connection = await nats_client.connect(nats.url)
        try:
            await connection.subscribe(f"{namespace}.events.>", cb=office.hear)
            await connection.flush()
            for worker in workers:
                await asyncio.to_thread(stack.enter_context, worker)
            yield office
        finally:
            await connection.close()


def request(invoice, **fields):
    return {"run_id": invoice, "agent": "invoices", "input": f"Pay {invoice}.", **fields}


async def overtake_the_batch(office):
    """Send the urgent invoice, and return how many of the batch's look-ups still went first."""
    before = len(office.services.look_ups())
    await office.send("run", request(URGENT, priority=10, requested_by="cem"))
    await eventually(lambda: office.heard("call.deferred", run_id=URGENT), LONG_PATIENCE)
    return [each.invoice for each in office.services.look_ups()].index(URGENT) - before


async def release_the_payment(office):
    """Have the requester and one person try, and then a second person, each of them twice."""
    [asked] = await eventually(lambda: office.heard("approval.requested"))

    async def say_yes(name):
        yes = {"run_id": URGENT, "approval_id": asked["approval_id"], "verdict": "approve"}
        await office.send("decide", *[yes | {"by": name}] * 2)

    await say_yes("cem")
    await eventually(lambda: office.heard("command.rejected", run_id=URGENT))
    await say_yes("ann")
    await eventually(lambda: office.heard("approval.voted", by="ann", missing=1))
    await office.kill_a_worker()
    assert URGENT not in [each.invoice for each in office.services.transfers()]
    await say_yes("bob")
    await office.kill_a_worker()


@pytest.mark.slow
@pytest.mark.timeout(900)
async def test_a_day_of_invoices_keeps_every_promise_although_workers_are_killed(
    office, postgres, postgres_url
):
    await office.send("run", *(request(invoice, batch="monday") for invoice in BATCH))
    await office.wait_for_look_ups(10)
    await office.kill_a_worker()
    await office.wait_for_look_ups(30)

    still_waiting = len(BATCH) - len(office.services.look_ups())
    assert await overtake_the_batch(office) < still_waiting / 3
    await office.kill_a_worker()
    [key] = office.services.take_delivery_checks()
    await office.send("complete", *[{"idempotency_key": key, "result": DELIVERED}] * 2)
    await release_the_payment(office)

    await eventually(
        lambda: len(office.heard("run.finished", batch="monday")) >= 200, LONG_PATIENCE
    )
    await eventually(lambda: office.heard("run.finished", run_id=URGENT))
    now = datetime.now(UTC)
    ticks_by_now = f"SELECT count(*) FROM runkeel_runs WHERE run_id LIKE '{TICKS}%'"
    await eventually(lambda: office.ticks()[-1] >= now)
    await office.send("schedule", {"schedule": "pulse", "action": "pause"})
    await eventually(
        lambda: len(office.ticks()) == int(postgres.execute(ticks_by_now, postgres_url))
    )

    assert {later - earlier for earlier, later in pairwise(office.ticks())} == {back_office.TICK}
    results = office.heard("run.finished")
    assert {result["status"] for result in results} == {"completed"}
    assert set(Counter(result["run_id"] for result in results).values()) == {1}

    look_ups = office.services.look_ups()
    assert most_in_any_window([each.at for each in look_ups], 1) == 5
    assert not any(each.was_refused for each in look_ups)

    transfers = office.services.transfers()
    assert sorted(each.invoice for each in transfers) == sorted([*BATCH, URGENT])
    assert [each for each in transfers if each.approved_by] == [(URGENT, 2400, "ann and bob")]
