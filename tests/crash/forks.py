"""Workers of the crash tests' agents, each under a name that tells its process."""

import os
import socket
from functools import partial

import psutil

from tests.support import forks


class ForkedWorker(forks.ForkedWorker):
    """A worker of the crash tests' agents. `sabotage` is called in its process before it starts."""

    def __init__(self, sabotage=None, *, module="tests.crash.agents", **settings):
        super().__init__(module, **settings)
        self.prepare = partial(_prepare, sabotage)

    @property
    def name(self):
        """What the names of its leases' owner begin with."""
        return _name(self.process.pid)

    @property
    def paused(self):
        return self.running and psutil.Process(self.process.pid).status() == psutil.STATUS_STOPPED

    def start(self, *, wait=False):
        return super().start(wait=wait)


def _name(pid):
    return f"pid{pid}."


def _prepare(sabotage):
    socket.gethostname = lambda: _name(os.getpid())
    if sabotage:
        sabotage()
