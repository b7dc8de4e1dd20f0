"""What every test server shares: a port, a directory and a process that is ended by its id."""

import atexit
import contextlib
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psutil

from tests.support.network import HOST, free_port


class Server:
    """A server process with a port and a directory of its own. Subclasses say how to launch it.

    `stop` and `kill` keep the port and the data for the next `start`. `close` removes them.
    """

    stop_signal = signal.SIGTERM

    def __init__(self):
        self.port = free_port()
        self.directory = Path(tempfile.mkdtemp(prefix=f"runkeel-{type(self).__name__.lower()}-"))
        self.data = self.directory / "data"
        self.log = self.directory / "server.log"
        self.process = None
        atexit.register(self.close)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.close()

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def start(self):
        """Return once the server answers."""
        if not self.running:
            self.process = self._launch()
        deadline = time.monotonic() + 120
        while not self._answers():
            if not self.running or time.monotonic() > deadline:
                self.kill()
                log = self.log.read_text(errors="replace")[-4000:]
                raise RuntimeError(f"{type(self).__name__} did not start:\n{log}")
            time.sleep(0.02)
        return self

    def stop(self):
        """Shut down in good order."""
        if self.running:
            self.process.send_signal(self.stop_signal)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(30)
        self.kill()

    def kill(self):
        """Crash: SIGKILL for the server and its children."""
        if not self.running:
            return
        parent = psutil.Process(self.process.pid)
        # Suspended first, so that it forks no child that the list would miss.
        parent.suspend()
        children = parent.children(recursive=True)
        for process in (parent, *children):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()
        for child in children:
            with contextlib.suppress(psutil.NoSuchProcess):
                while child.status() != psutil.STATUS_ZOMBIE:
                    time.sleep(0.005)

    def restart(self):
        self.stop()
        return self.start()

    def wipe(self):
        """Crash and lose the disk. The next `start` is empty."""
        self.kill()
        shutil.rmtree(self.data, ignore_errors=True)

    def close(self):
        self.kill()
        shutil.rmtree(self.directory, ignore_errors=True)

    def _launch(self) -> subprocess.Popen:
        raise NotImplementedError

    def _answers(self) -> bool:
        """Return whether the server is ready for clients."""
        return self._exchange(b"", size=0) is not None

    def _spawn(self, *command, **options) -> subprocess.Popen:
        """Start a process in the server's directory, with its output in the server's log."""
        with self.log.open("ab") as log:
            return subprocess.Popen(
                [str(part) for part in command],
                cwd=self.directory,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **options,
            )

    def _exchange(self, request: bytes, size: int = 64) -> bytes | None:
        """Send bytes to the server's port, and return its answer, or `None` if it is not there."""
        try:
            with socket.create_connection((HOST, self.port), timeout=5) as connection:
                connection.sendall(request)
                return connection.recv(size)
        except OSError:
            return None
