"""Ctrl-C ends a `BlockingClient`'s call, and the work behind it, whenever it comes."""

import _thread
import asyncio
import signal
import threading

import pytest
from anyio.from_thread import BlockingPortal

from runkeel import BlockingClient
from tests.support.workers import PATIENCE


class EndlessWork:
    """Async work that goes on until it is cancelled."""

    def __init__(self):
        self.begun = threading.Event()
        self.cancelled = threading.Event()

    async def __call__(self):
        self.begun.set()
        try:
            await asyncio.sleep(PATIENCE)
        except asyncio.CancelledError:
            self.cancelled.set()
            raise


@pytest.fixture
def client(tmp_path):
    # Tests that were started in the background are deaf to Ctrl-C.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with BlockingClient(database_url=f"sqlite:///{tmp_path}/x.db") as client:
        yield client
    signal.signal(signal.SIGINT, before)


def test_a_ctrl_c_that_does_not_wake_the_waiting_thread_is_noticed(client):
    work = EndlessWork()

    async def work_and_interrupt():
        # This marks the signal as due and wakes nobody, as when another thread takes it.
        asyncio.get_running_loop().call_later(0.05, _thread.interrupt_main)
        await work()

    with pytest.raises(KeyboardInterrupt):
        client._call(work_and_interrupt)
    assert work.cancelled.wait(PATIENCE)


def test_a_ctrl_c_while_the_work_is_being_started_ends_that_work(client, monkeypatch):
    work, start = EndlessWork(), BlockingPortal.start_task_soon

    def start_and_interrupt(*arguments):
        start(*arguments)
        work.begun.wait(PATIENCE)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(BlockingPortal, "start_task_soon", start_and_interrupt)
        client._call(work)
    assert work.cancelled.wait(PATIENCE)
