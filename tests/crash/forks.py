"""`runkeel worker`, forked from a process that has done the imports, so that it starts at once."""

import multiprocessing
import os
import socket
import sys
from multiprocessing.context import ForkServerProcess

import psutil

from tests.support.workers import Worker

multiprocessing.set_forkserver_preload(["tests.crash.preloaded"])


class Fork(ForkServerProcess):
    """With the methods of `Popen` that `Worker` uses."""

    def poll(self):
        return self.exitcode

    def wait(self, timeout=None):
        self.join(timeout)
        return self.exitcode

    def send_signal(self, number):
        if self.is_alive():
            os.kill(self.pid, number)


class ForkedWorker(Worker):
    """`sabotage` is called in the worker's process before the worker starts."""

    def __init__(self, sabotage=None, **settings):
        super().__init__("tests.crash.agents", **settings)
        self._sabotage = sabotage

    @property
    def name(self):
        """What the names of its leases' owner begin with."""
        return _name(self.process.pid)

    @property
    def paused(self):
        return self.running and psutil.Process(self.process.pid).status() == psutil.STATUS_STOPPED

    def start(self, *, wait=False):
        arguments = (self.module, self.env, self.log, self._sabotage)
        self.process = Fork(target=_work, args=arguments, daemon=True)
        self.process.start()
        return self


def _name(pid):
    return f"pid{pid}."


def _work(module, env, log, sabotage):
    from runkeel_cli.app import main

    os.environ.clear()
    os.environ.update(env)
    output = os.open(log, os.O_WRONLY | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    socket.gethostname = lambda: _name(os.getpid())
    if sabotage:
        sabotage()
    sys.argv = ["runkeel", "worker", module]
    main()
