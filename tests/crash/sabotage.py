"""What tests do to a worker from inside its own process. The product has no such switch."""

import os
import re
import signal
import time
from functools import partial
from unittest.mock import patch

import structlog

from runkeel import failpoints
from runkeel.brokers.in_flight import InFlightCommands
from runkeel.core import next_call
from runkeel.engine.worker.heartbeat import Heartbeat
from runkeel.engine.worker.relay import Relay
from runkeel.store import journal
from runkeel.store.dialects import postgres
from runkeel.store.journal import CommitStatus

REACHED = "reached its failure point"


def die_at(point, nth=1, run=None):
    """SIGKILL the nth time that the point is reached, by this run if one is named."""
    return partial(_signal_at, signal.SIGKILL, point, nth, run)


def pause_at(point, nth=1):
    return partial(_signal_at, signal.SIGSTOP, point, nth, None)


def together(*sabotages):
    return partial(_call_each, sabotages)


def no_epoch_check():
    """A worker takes any page at its position for its own, and any lease for unbroken."""

    async def renew(self, db, held):
        await sound_renew(self, db, held)
        for lease in held:
            lease.good_until = time.monotonic() + 1
        return []

    async def commit_status(connection, refused):
        is_lost = await sound_status(connection, refused) == CommitStatus.LOST
        return CommitStatus.LANDED if is_lost else CommitStatus.UNREAD_SIGNAL

    sound_renew, sound_status = Heartbeat.renew, journal.commit_status
    unfenced, count = re.subn(r"run\.epoch = append\.epoch", "true", postgres._APPEND)
    assert count == 1
    patch.object(postgres, "_APPEND", unfenced).start()
    patch.object(journal, "commit_status", commit_status).start()
    patch.object(Heartbeat, "renew", renew).start()


def rerun_writes():
    patch.object(next_call, "_may_repeat", lambda call, rule: True).start()


def ack_before_commit():
    async def serve(self, delivery, message):
        await message.ack_sync(timeout=60)
        await self._handle(delivery)

    patch.object(InFlightCommands, "_serve", serve).start()


def break_the_relay():
    patch.object(Relay, "_deliver", side_effect=ZeroDivisionError).start()


def _call_each(sabotages):
    for sabotage in sabotages:
        sabotage()


def _signal_at(number, point, nth, run):
    left = nth

    def hook(name):
        nonlocal left
        if name == point and run in (None, _current_run()):
            left -= 1
            if left == 0:
                os.write(2, f"{REACHED}, {name}\n".encode())
                os.kill(os.getpid(), number)

    failpoints.hook = hook


def _current_run():
    return structlog.contextvars.get_contextvars().get("run")
