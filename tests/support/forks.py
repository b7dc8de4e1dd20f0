"""`runkeel`, forked from a process that has done the imports, so that it starts at once."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from functools import partial
from multiprocessing import forkserver
from multiprocessing.context import ForkServerProcess

from tests.support.workers import PATIENCE, ROOT, Worker

forkserver.set_forkserver_preload(["tests.support.preloaded"])


class Fork(ForkServerProcess):
    """A forked `runkeel` command, with the methods of `Popen` that tests use.

    `streams` are the paths of its input, output and errors. `prepare` is called in the new process
    before the command is.
    """

    def __init__(self, words, env, streams, prepare=None):
        super().__init__(target=_run, args=(words, env, streams, prepare), daemon=True)
        with contextlib.chdir(ROOT):  # The server finds what it preloads from where it starts.
            forkserver.ensure_running()
        self.start()

    def poll(self):
        return self.exitcode

    def wait(self, timeout=None):
        self.join(timeout)
        return self.exitcode

    def send_signal(self, number):
        if self.is_alive():
            os.kill(self.pid, number)


class Command:
    """A forked `runkeel` command with no input, whose output is kept."""

    def __init__(self, words, env, cwd=None):
        self._words = words
        self._outputs = [tempfile.NamedTemporaryFile("r") for _ in range(2)]  # noqa: SIM115
        streams = (os.devnull, *(output.name for output in self._outputs))
        self.process = Fork(words, env, streams, cwd and partial(os.chdir, cwd))

    def end(self) -> subprocess.CompletedProcess:
        """Wait for it to end, and return what `subprocess.run` would."""
        status = self.process.wait(PATIENCE)
        self.process.kill()
        with self._outputs[0] as out, self._outputs[1] as err:
            return subprocess.CompletedProcess(self._words, status, out.read(), err.read())


class ForkedWorker(Worker):
    """A `Worker` that is forked, and so starts without importing anything."""

    prepare = None

    def migrate(self):
        done = Command(["migrate"], self.env).end()
        assert done.returncode == 0, done.stderr
        return self

    def start(self, *, wait=True):
        if not self.running:
            streams = (os.devnull, self.log, self.log)
            self.process = Fork(["worker", self.module], self.env, streams, self.prepare)
        return super().start(wait=wait)


def _run(words, env, streams, prepare):
    from runkeel_cli.app import main

    os.environ.clear()
    os.environ.update(env)
    for number, (name, path) in enumerate(zip(("stdin", "stdout", "stderr"), streams, strict=True)):
        os.dup2(os.open(path, os.O_RDWR | os.O_APPEND | os.O_NOCTTY), number)
        stream = open(number, "w" if number else "r", buffering=1, closefd=False)  # noqa: SIM115
        setattr(sys, name, stream)
    # Tests that were started in the background would pass on their deafness to Ctrl-C.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if prepare:
        prepare()
    sys.argv = ["runkeel", *map(str, words)]
    main()
