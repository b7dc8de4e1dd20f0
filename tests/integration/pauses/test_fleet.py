"""A pause over several worker processes, which are all killed while it is in force."""

import asyncio
from contextlib import ExitStack

import pytest

from runkeel import Client
from runkeel.testing import Call, ScriptedModel
from tests.integration.pauses.ledger_agents import CALLS_OF_A_RUN
from tests.support.databases import migrate
from tests.support.forks import ForkedWorker
from tests.support.workers import PATIENCE, eventually

RUNS = 12


@pytest.mark.slow
async def test_no_worker_starts_a_call_between_a_pause_and_its_resume(
    postgres, nats, namespace, tmp_path
):
    urls = {"database_url": postgres.create_database(), "broker_url": nats.url}
    urls["namespace"] = namespace
    await migrate(urls["database_url"], namespace)
    (ledger := tmp_path / "ledger").touch()
    held, is_paused = [], False

    async def reply(talk):
        """Keep every run in a model call, with calls behind and before it, until the pause."""
        if talk.step == 2:
            held.append(talk.input)
            await eventually(lambda: is_paused)
        return Call("pay", number=talk.step) if talk.step < CALLS_OF_A_RUN else "done"

    with ExitStack() as stack:
        model_url = stack.enter_context(ScriptedModel(reply).serve())
        options = {"model_url": model_url, "env": {"TEST_LEDGER": str(ledger)}, **urls}
        # It takes all three to hold the runs, so each of them has to learn of the pause.
        options |= {"concurrency": RUNS // 3, "lease_seconds": PATIENCE}
        module = "tests.integration.pauses.ledger_agents"
        workers = [stack.enter_context(ForkedWorker(module, **options)) for _ in range(3)]
        async with Client(**urls) as client:

            async def all_wait():
                runs = (await client.runs()).items
                return [run.waiting_on for run in runs] == ["pause"] * len(run_ids)

            run_ids = [await client.submit("clerk", f"task {number}") for number in range(RUNS)]
            await eventually(lambda: len(held) == RUNS)
            pause_id = await client.pause(tool="pay", by="ann", wait=PATIENCE)
            is_paused = True
            await eventually(all_wait)

            for worker in workers:
                worker.kill()
            workers[0].start()
            run_ids.append(await client.submit("clerk", "a late task"))
            await eventually(all_wait)
            assert len(ledger.read_text().splitlines()) == 2 * RUNS
            assert len(held) == RUNS  # No reply that was in flight is asked for again.

            await client.resume(pause_id, by="ann", wait=PATIENCE)
            results = await asyncio.gather(
                *(client.result(run_id, timeout=PATIENCE) for run_id in run_ids)
            )
    postgres.drop_database(urls["database_url"])

    assert {(result.output, result.usage.retries) for result in results} == {("done", 0)}
    each_once = [f"{run_id} {number}" for run_id in run_ids for number in range(CALLS_OF_A_RUN)]
    assert sorted(ledger.read_text().splitlines()) == sorted(each_once)
