"""A crowd of runs goes on in its order of arrival, and a few runs do not wait at all."""

import asyncio

from runkeel.engine.worker.crowd_queue import CrowdQueue

TURNS_IN_A_STEP = 3


def arrive(crowd_queue, count, log):
    async def step(number):
        await crowd_queue.wait_if_crowded()
        log.append(("began", number))
        for _ in range(TURNS_IN_A_STEP):
            await asyncio.sleep(0)
        log.append(("ended", number))

    return [asyncio.create_task(step(number)) for number in range(count)]


async def test_a_few_runs_go_on_in_the_turn_in_which_they_arrive():
    crowd_queue = CrowdQueue()
    for _ in range(3):  # Those of earlier turns do not count towards a crowd.
        log = []
        runs = arrive(crowd_queue, 50, log)
        await asyncio.sleep(0)
        assert log == [("began", number) for number in range(50)]
        await asyncio.gather(*runs)


async def test_the_first_of_a_crowd_end_before_the_last_begin():
    crowd_queue = CrowdQueue()
    for _ in range(2):
        log = []
        await asyncio.gather(*arrive(crowd_queue, 1000, log))
        assert [number for what, number in log if what == "began"] == list(range(1000))
        assert log.index(("ended", 800)) < log.index(("began", 999))


async def test_a_run_that_is_cancelled_in_the_queue_holds_up_no_other():
    log = []
    runs = arrive(CrowdQueue(), 200, log)
    await asyncio.sleep(0)
    for run in runs[100:150]:
        run.cancel()
    await asyncio.wait(runs)
    assert [number for what, number in log if what == "ended"] == [*range(100), *range(150, 200)]
