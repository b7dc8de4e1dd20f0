"""Temporal's development server, on loopback, with no web UI and no check for new versions."""

import shutil
import subprocess
from pathlib import Path

from tests.benchmarks.processes import PEERS_VENV, environment
from tests.support.network import HOST
from tests.support.server import Server

_PREFIX = PEERS_VENV / "temporal"


def program() -> Path:
    """Return the path of `temporal`, which is fetched from conda-forge if it is missing."""
    if found := shutil.which("temporal") or shutil.which(_PREFIX / "bin" / "temporal"):
        return Path(found)
    if not shutil.which("micromamba"):
        raise FileNotFoundError("The mail comparison needs `temporal` or `micromamba` on PATH.")
    create = [
        "micromamba",
        "create",
        "--yes",
        "--quiet",
        "--override-channels",
        "-c",
        "conda-forge",
    ]
    subprocess.run([*create, "--prefix", _PREFIX, "temporalio-cli"], check=True)
    return _PREFIX / "bin" / "temporal"


class TemporalServer(Server):
    """The server keeps its state in memory. Only the worker is killed, so that is enough."""

    def __init__(self):
        super().__init__()
        self.address = f"{HOST}:{self.port}"

    def _launch(self):
        return self._spawn(
            *(program(), "server", "start-dev", "--headless", "--ip", HOST, "--port", self.port),
            *("--dynamic-config-value", "frontend.enableServerVersionCheck=false"),
            env=environment(HOME=self.directory, TEMPORAL_VERSION_CHECK_DISABLED=1),
        )

    def _answers(self):
        # The port opens before the server is whole. It prints its address once it is.
        return f":{self.port}\n" in self.log.read_text() and super()._answers()
