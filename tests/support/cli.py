"""The `runkeel` command, run as a script runs it and as a person at a terminal does."""

import contextlib
import io
import json
import os
import pty
import re
import select
import time
from dataclasses import dataclass
from unittest.mock import patch

import structlog

from runkeel_cli.app import main
from tests.support.forks import Command, Fork
from tests.support.workers import PATIENCE


@dataclass
class Done:
    """A command that has ended: its exit status and what it printed."""

    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def lines(self):
        """The output, read as JSON Lines."""
        return [json.loads(line) for line in self.out.splitlines()]


def _text_stream(content=b""):
    return io.TextIOWrapper(io.BytesIO(content), "utf-8")


def _written_to(stream):
    return stream.detach().getvalue().decode()


class Cli:
    """The `runkeel` command, with each keyword set as a `RUNKEEL_` variable."""

    def __init__(self, **settings):
        self.env = {f"RUNKEEL_{name.upper()}": str(value) for name, value in settings.items()}

    def __call__(self, *words, stdin=b"", status=0):
        """Run a command in this process, to save time. Check its `status`, unless that is None."""
        given, out, err = _text_stream(stdin), _text_stream(), _text_stream()
        argv = ["runkeel", *map(str, words)]
        logging = structlog.get_config()
        with (
            patch.multiple("sys", argv=argv, stdin=given, stdout=out, stderr=err),
            patch.dict(os.environ, self.env),
        ):
            try:
                main()
            except SystemExit as leaving:
                code = leaving.code or 0
            finally:
                structlog.configure(**logging)
        done = Done(code, out=_written_to(out), err=_written_to(err))
        assert status is None or done.status == status, done
        return done

    def apart(self, *words, **env):
        """Run a command that takes over its process in one of its own, with no input."""
        done = Command(words, os.environ | self.env | env).end()
        return Done(done.returncode, done.stdout, done.stderr)

    def waits(self, run_id, *flags, count=1):
        """Return a run's open waits, once there are so many."""
        deadline = time.monotonic() + PATIENCE
        while len(found := self("approvals", "--json", f"--run-id={run_id}", *flags).json) < count:
            assert time.monotonic() < deadline, f"{run_id} never waited"
            time.sleep(0.02)
        return found

    @contextlib.contextmanager
    def terminal(self, *words, typed_early=""):
        """Run a command on a pseudo-terminal, on which `typed_early` has been typed already."""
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
    """The person's side of a pseudo-terminal on which a command runs."""

    def __init__(self, process, descriptor):
        self.process, self._descriptor = process, descriptor
        self._raw, self._seen = b"", 0

    @property
    def screen(self):
        """All that was printed, less colours. Any other escape sequence is still there."""
        return re.sub(r"\x1b\[[\d;]*m", "", self._raw.decode(errors="ignore")).replace("\r\n", "\n")

    def expect(self, text, typed=None):
        """Wait for the text to appear after what was last expected, and then type a line."""
        while (found := self.screen.find(text, self._seen)) < 0:
            assert self._read(), f"{text!r} never came:\n{self.screen}"
        self._seen = found + len(text)
        if typed is not None:
            os.write(self._descriptor, f"{typed}\n".encode())

    def end(self):
        """Wait for the command to end, and return its exit status."""
        while self._read():
            pass
        return self.process.wait(PATIENCE)

    def _read(self):
        """Read more output. Return False once the process has ended and all of it is read."""
        watched = [self._descriptor, self.process.sentinel]
        if self._descriptor not in select.select(watched, [], [], PATIENCE)[0]:
            return False
        self._raw += os.read(self._descriptor, 65536)
        return True
