"""The `runkeel` command, run as a script runs it and as a person at a terminal does."""

import contextlib
import io
import json
import os
import pty
import re
import select
import tempfile
import time
from dataclasses import dataclass
from unittest.mock import patch

import structlog

from runkeel_cli.app import main
from tests.support.forks import Fork
from tests.support.workers import PATIENCE


@dataclass
class Done:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


class Cli:
    """Each keyword is a `RUNKEEL_` variable. Calls run in this process, to save time."""

    def __init__(self, **settings):
        self.env = {f"RUNKEEL_{name.upper()}": str(value) for name, value in settings.items()}

    def __call__(self, *words, stdin=b"", status=0):
        streams = [io.TextIOWrapper(io.BytesIO(start), "utf-8") for start in (stdin, b"", b"")]
        named = dict(zip(("stdin", "stdout", "stderr"), streams, strict=True))
        logging = structlog.get_config()
        with (
            patch.multiple("sys", argv=["runkeel", *map(str, words)], **named),
            patch.dict(os.environ, self.env),
        ):
            try:
                main()
            except SystemExit as leaving:
                code = leaving.code or 0
            finally:
                structlog.configure(**logging)
        done = Done(code, *(stream.detach().getvalue().decode() for stream in streams[1:]))
        assert status is None or done.status == status, done
        return done

    def apart(self, *words, **env):
        """In a process of its own, with no input: for a command that takes over its process."""
        with tempfile.NamedTemporaryFile("r") as out, tempfile.NamedTemporaryFile("r") as err:
            process = Fork(words, os.environ | self.env | env, (os.devnull, out.name, err.name))
            status = process.wait(PATIENCE)
            process.kill()
            return Done(status, out.read(), err.read())

    def waits(self, run_id, *flags, count=1):
        """A run's open waits, once there are so many."""
        deadline = time.monotonic() + PATIENCE
        while len(found := self("approvals", "--json", f"--run-id={run_id}", *flags).json) < count:
            assert time.monotonic() < deadline, f"{run_id} never waited"
            time.sleep(0.02)
        return found

    @contextlib.contextmanager
    def terminal(self, *words, typed_early=""):
        ours, theirs = pty.openpty()
        os.write(ours, typed_early.encode())
        env = {**os.environ, **self.env, "TERM": "xterm", "COLUMNS": "100", "LINES": "30"}
        process = Fork(words, env, [os.ttyname(theirs)] * 3)
        try:
            yield Terminal(process, ours)
        finally:
            process.kill()
            process.wait()
            os.close(ours)
            os.close(theirs)


class Terminal:
    def __init__(self, process, descriptor):
        self.process, self._descriptor = process, descriptor
        self._raw, self._seen = b"", 0

    @property
    def screen(self):
        """All that was printed, less colours. Any other escape sequence is still there."""
        return re.sub(r"\x1b\[[\d;]*m", "", self._raw.decode(errors="ignore")).replace("\r\n", "\n")

    def expect(self, text, typed=None):
        while (found := self.screen.find(text, self._seen)) < 0:
            assert self._read(), f"{text!r} never came:\n{self.screen}"
        self._seen = found + len(text)
        if typed is not None:
            os.write(self._descriptor, f"{typed}\n".encode())

    def end(self):
        while self._read():
            pass
        return self.process.wait(PATIENCE)

    def _read(self):
        """False once the process has ended and all that it printed is read."""
        watched = [self._descriptor, self.process.sentinel]
        if self._descriptor not in select.select(watched, [], [], PATIENCE)[0]:
            return False
        self._raw += os.read(self._descriptor, 65536)
        return True
