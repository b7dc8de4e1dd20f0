"""What tests do to a worker from inside its own process. The product has no such switch.

A sabotage is a function of no arguments, which the worker's process calls before it starts.
"""

import os
import re
import signal
import subprocess
import time
from functools import partial
from unittest.mock import patch
from urllib.parse import urlsplit

import structlog

from runkeel import failpoints
from runkeel.brokers.in_flight import InFlightCommands
from runkeel.core import next_call
from runkeel.engine.worker.heartbeat import Heartbeat
from runkeel.engine.worker.relay import Relay
from runkeel.store import journal
from runkeel.store.dialects import postgres
from runkeel.store.journal import CommitStatus
from runkeel.worker.application import WorkerApplication
from runkeel.worker.http import plain_text
from tests.crash import agents, ticks
from tests.support.programs import find

REACHED = "reached its failure point"


def die_at(point, nth=1, run=None):
    """Return a sabotage that kills the worker when it reaches a failure point for the nth time.

    If a run is named, only the times that this run reaches the point are counted.
    """
    return partial(_signal_at, signal.SIGKILL, point, nth, run)


def pause_at(point, nth=1):
    """Return a sabotage that stops the worker, with SIGSTOP, where `die_at` would kill it."""
    return partial(_signal_at, signal.SIGSTOP, point, nth, None)


def together(*sabotages):
    """Return one sabotage that does several."""
    return partial(_call_each, sabotages)


def declare_ticks(module="tests.crash.agents", agent="clerk"):
    """Return a sabotage that adds the schedule of `ticks` to the worker's module."""
    return partial(ticks.declare, module, agent)


def no_epoch_check():
    """Remove the fence: the worker appends in any epoch, and never finds that it lost a run."""

    async def renew(self, db, held):
        await real_renew(self, db, held)
        for lease in held:
            lease.good_until = time.monotonic() + 1
        return []

    async def commit_status(connection, refused):
        is_lost = await real_commit_status(connection, refused) == CommitStatus.LOST
        return CommitStatus.LANDED if is_lost else CommitStatus.UNREAD_SIGNAL

    real_renew = Heartbeat.renew
    real_commit_status = journal.commit_status
    for name in ("_APPEND", "_APPEND_ONE"):
        unfenced, replaced = re.subn(r"run\.epoch = append\.epoch", "true", getattr(postgres, name))
        assert replaced == 1
        patch.object(postgres, name, unfenced).start()
    patch.object(journal, "commit_status", commit_status).start()
    patch.object(Heartbeat, "renew", renew).start()


def rerun_writes():
    """Make the worker repeat an effect whose outcome it does not know."""
    patch.object(next_call, "_may_repeat", lambda call, rule: True).start()


def ack_before_commit():
    """Make the worker acknowledge a command before it has committed it."""

    async def serve(self, delivery, message):
        await message.ack_sync(timeout=60)
        await self._handle(delivery)

    patch.object(InFlightCommands, "_serve", serve).start()


def break_the_relay():
    """Make a background task die of an error that nothing expects."""
    patch.object(Relay, "_deliver", side_effect=ZeroDivisionError).start()


def no_patience():
    """Give the cluster form's first provider a model that counts its tries, and has only two."""
    # It can be imported only in a worker, which is told where the providers are.
    from tests.crash import patient_agents

    model = patient_agents.model(patience=None, retries=1)
    patient_agents.clerk, patient_agents.helper = agents.clerk_and_helper(model)


def know_only_the_present_primary():
    """Cut the worker's list of database hosts down to the one that takes writes at this moment."""
    url = urlsplit(os.environ["RUNKEEL_DATABASE_URL"])
    user, _, hosts = url.netloc.rpartition("@")
    for host in hosts.split(","):
        one_host = url._replace(netloc=f"{user}@{host}").geturl()
        command = [find("psql"), "--no-psqlrc", "-Atc", "SHOW transaction_read_only", one_host]
        if subprocess.run(command, capture_output=True, text=True).stdout.strip() == "off":
            os.environ["RUNKEEL_DATABASE_URL"] = one_host


def fail_healthz():
    """Make the worker ask for a restart, while it goes on saying that it is ready."""

    async def liveness(self, scope):
        return plain_text("sabotaged", 503)

    patch.object(WorkerApplication, "_liveness", liveness).start()


def _call_each(sabotages):
    for sabotage in sabotages:
        sabotage()


def _signal_at(signal_number, point, nth, run):
    times_left = nth

    def hook(name):
        nonlocal times_left
        if name == point and run in (None, _current_run()):
            times_left -= 1
            if times_left == 0:
                os.write(2, f"{REACHED}, {name}\n".encode())
                os.kill(os.getpid(), signal_number)

    failpoints.hook = hook


def _current_run():
    return structlog.contextvars.get_contextvars().get("run")
