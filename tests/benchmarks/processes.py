"""The processes that the benchmark starts, with an environment that leads only to loopback."""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.benchmarks.meter import Sample, get
from tests.support.network import HOST
from tests.support.server import Server

ROOT = Path(__file__).parents[2]
RUNKEEL = Path(sys.executable).with_name("runkeel")
PEERS_VENV = ROOT / ".venv-peers"
PEERS_PYTHON = PEERS_VENV / "bin" / "python"
REQUIREMENTS = Path(__file__).parent / "peers" / "requirements.txt"


def environment(**more: object) -> dict[str, str]:
    """Return variables built from nothing, so that no key or proxy of the developer's is used."""
    return {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": str(ROOT),
        "OPENAI_AGENTS_DISABLE_TRACING": "1",
        "LANGSMITH_TRACING": "false",
        "LANGCHAIN_TRACING_V2": "false",
        "OTEL_SDK_DISABLED": "true",
    } | {name: str(value) for name, value in more.items()}


class ModelServer(Server):
    """The process of `tests.benchmarks.model_server`."""

    def __init__(self):
        super().__init__()
        self.url = f"http://{HOST}:{self.port}"

    def _launch(self):
        module = "tests.benchmarks.model_server"
        return self._spawn(sys.executable, "-m", module, self.port, env=environment())


class Worker(Server):
    """`runkeel worker`, with the default for every setting that is not given."""

    def __init__(
        self,
        model_url: str,
        module: str = "tests.benchmarks.agents",
        variables: dict[str, str] | None = None,
        **settings: object,
    ):
        super().__init__()
        self._module = module
        self._environment = environment(
            OPENAI_API_KEY="unused",
            OPENAI_BASE_URL=f"{model_url}/v1",
            RUNKEEL_HTTP_PORT=self.port,
            **{f"RUNKEEL_{name.upper()}": value for name, value in settings.items()},
            **(variables or {}),
        )

    def migrate(self) -> None:
        if self._spawn(RUNKEEL, "migrate", env=self._environment).wait():
            raise RuntimeError(self.log.read_text())

    def finished_runs(self) -> float:
        return self.metric("runkeel_runs_total")

    def metric(self, name: str, **labels: str) -> float:
        """Scrape the worker, and return the sum of a metric's samples that have these labels."""
        families = text_string_to_metric_families(get(f"http://{HOST}:{self.port}/metrics"))
        samples = (sample for family in families for sample in family.samples)
        return sum(
            sample.value
            for sample in samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )

    def _launch(self):
        return self._spawn(RUNKEEL, "worker", self._module, env=self._environment)

    def _answers(self):
        reply = self._exchange(b"GET /readyz HTTP/1.1\r\nhost: worker\r\n\r\n") or b""
        return reply.startswith(b"HTTP/1.1 200")


def install_peers() -> None:
    """Install the peers in their own environment, so that they never become our dependencies."""
    installed = PEERS_VENV / REQUIREMENTS.name
    if installed.exists() and installed.read_text() == REQUIREMENTS.read_text():
        return
    subprocess.run([sys.executable, "-m", "venv", "--clear", PEERS_VENV], check=True)
    pip = [PEERS_PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "--requirement", REQUIREMENTS], check=True)
    installed.write_text(REQUIREMENTS.read_text())


@asynccontextmanager
async def open_peer(name: str, model_url: str, database_url: str, size: float):
    """Start a peer in its own process, and yield a function that has it measure a named load."""
    process = await asyncio.create_subprocess_exec(
        *(PEERS_PYTHON, "-m", "tests.benchmarks.peers", name, model_url, database_url, str(size)),
        env=environment(),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )

    async def measure(load: str) -> Sample:
        process.stdin.write(f"{load}\n".encode())
        if not (line := await process.stdout.readline()):
            raise RuntimeError(f"the process of {name} ended while it measured {load}")
        return json.loads(line)

    try:
        yield measure
    finally:
        if process.returncode is None:
            process.kill()  # Its database is about to be dropped, so nothing needs closing.
        await process.wait()
