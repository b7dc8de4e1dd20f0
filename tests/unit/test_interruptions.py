"""The limits on a run's work share one timer, and each still ends at its own time."""

import asyncio

import pytest

from runkeel.engine.interruptions import Interrupted, Interruptible, WorkInProgress

NEVER = 3600


@pytest.fixture
async def work():
    work = WorkInProgress()
    yield work
    work.stop_timer()


async def hang(work, seconds):
    async with Interruptible(work, seconds):
        await asyncio.Future()


@pytest.mark.parametrize("earlier_limit", [0.001, NEVER, None])
async def test_a_limit_is_kept_whatever_limit_came_before_it(work, earlier_limit):
    async with Interruptible(work, earlier_limit):
        pass
    loop = asyncio.get_running_loop()
    began = loop.time()
    with pytest.raises(TimeoutError):
        await hang(work, 0.05)
    assert loop.time() - began > 0.045


async def test_one_limit_that_is_reached_spares_the_others(work):
    first, second, last = (asyncio.create_task(hang(work, each)) for each in (0, 0.02, NEVER))
    for task in (first, second):
        with pytest.raises(TimeoutError):
            await task
    assert not last.done()

    work.interrupt()
    with pytest.raises(Interrupted):
        await last


async def test_a_limit_can_be_lengthened_and_shortened(work):
    outlived_its_first_limit = False
    with pytest.raises(TimeoutError):
        async with Interruptible(work, 0.001) as block:
            block.extend(NEVER)
            await asyncio.sleep(0.02)
            outlived_its_first_limit = True
            block.extend(0.001)
            await asyncio.Future()
    assert outlived_its_first_limit


async def test_an_extension_does_not_undo_an_interruption(work):
    with pytest.raises(Interrupted):
        async with Interruptible(work, None) as block:
            work.interrupt()
            block.extend(NEVER)
            await asyncio.Future()


async def test_a_cancel_from_outside_passes_through(work):
    task = asyncio.create_task(hang(work, NEVER))
    await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()
