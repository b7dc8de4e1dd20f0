"""Real `runkeel worker` processes, and waiting on conditions."""

import asyncio
import inspect
import os
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.support.network import HOST, free_port

ROOT = Path(__file__).resolve().parents[2]
RUNKEEL = (sys.executable, "-m", "runkeel_cli")
PATIENCE = 90


def as_variables(settings: dict) -> dict[str, str]:
    """Return settings as `RUNKEEL_*` variables, without those that are `None`."""
    return {
        f"RUNKEEL_{name.upper()}": str(value)
        for name, value in settings.items()
        if value is not None
    }


class Worker:
    """A `runkeel worker` process that serves the agents of `module`.

    Each other keyword is a setting, such as `lease_seconds=2`. `env` is added to the environment.
    """

    def __init__(self, module, *, model_url=None, env=None, **settings):
        self.module = str(module)
        settings.setdefault("http_port", free_port())
        self.url = f"http://{HOST}:{settings['http_port']}"
        self.env = {
            **os.environ,
            "PYTHONPATH": str(ROOT),
            "OPENAI_BASE_URL": model_url or f"http://{HOST}:{free_port()}/v1",
            **as_variables(settings),
            **(env or {}),
        }
        self._log = tempfile.NamedTemporaryFile("ab", prefix="runkeel-worker-")  # noqa: SIM115
        self.log = Path(self._log.name)
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, kind, error, traceback):
        self.kill()
        if error:
            error.add_note(f"The worker's log ends:\n{self.log.read_text()[-3000:]}")

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    @property
    def ready(self) -> bool:
        return self.get("/readyz") is not None

    def migrate(self):
        done = subprocess.run([*RUNKEEL, "migrate"], env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return self

    def start(self, *, wait=True):
        if not self.running:
            self.process = subprocess.Popen(
                [*RUNKEEL, "worker", self.module],
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
            )
        deadline = time.monotonic() + PATIENCE
        while wait and not self.ready:
            if not self.running or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"the worker did not start:\n{self.log.read_text()[-3000:]}")
            time.sleep(0.05)
        return self

    def stop(self) -> int:
        """Send SIGTERM, and return the exit status."""
        self.process.terminate()
        return self.process.wait(PATIENCE)

    def kill(self):
        if self.running:
            self.process.kill()
            self.process.wait()

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def get(self, path) -> str | None:
        """Return the text of one of the worker's pages, or `None` on any error."""
        try:
            with urllib.request.urlopen(self.url + path, timeout=30) as response:
                return response.read().decode()
        except OSError:
            return None

    def metrics(self) -> list:
        families = text_string_to_metric_families(self.get("/metrics"))
        return [sample for family in families for sample in family.samples]

    def metric(self, name, **labels) -> float:
        """Return the sum of the series of that name which have these labels."""
        return sum(
            sample.value
            for sample in self.metrics()
            if sample.name == name and labels.items() <= sample.labels.items()
        )


async def eventually(condition, seconds=PATIENCE):
    """Call `condition`, which may be async, until it gives a true value, and return that value."""
    deadline = time.monotonic() + seconds
    while True:
        value = condition()
        if value := (await value if inspect.isawaitable(value) else value):
            return value
        assert time.monotonic() < deadline, f"never true: {inspect.getsource(condition).strip()}"
        await asyncio.sleep(0.02)
