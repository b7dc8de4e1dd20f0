"""A small real model, served on this machine's CPU by llama.cpp."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil

from tests.support.network import HOST
from tests.support.programs import TOOLS
from tests.support.server import Server

REPOSITORY = "HuggingFaceTB/SmolLM3-3B"
NAME = REPOSITORY.partition("/")[2]
CONTEXT = 8192
HERE = Path(__file__).parent


class Llama(Server):
    """llama.cpp's server with the model loaded. It answers one call at a time."""

    def __init__(self, threads):
        server = conda_program("llama-server", "llama.cpp")
        self._command = ("nice", "-n", 10, server, "--model", weights_file(), "--threads", threads)
        super().__init__()
        self.url = f"http://{HOST}:{self.port}/v1"

    def _launch(self):
        return self._spawn(
            *self._command,
            *("--host", HOST, "--port", self.port, "--offline", "--no-webui"),
            *("--jinja", "--chat-template-file", HERE / "template.jinja"),
            *("--ctx-size", CONTEXT, "--parallel", 1, "--temp", 0),
            "--cache-prompt",
        )

    @property
    def cpu_seconds(self) -> float:
        """The processor time that the server has used so far."""
        times = psutil.Process(self.process.pid).cpu_times()
        return times.user + times.system

    def _answers(self):
        return b" 200 " in (self._exchange(b"GET /health HTTP/1.1\r\nHost: llama\r\n\r\n") or b"")


def conda_program(name, package):
    """Return a program from PATH, or from the CPU build of a package of conda-forge."""
    prefix = TOOLS / package
    if path := shutil.which(name) or shutil.which(name, path=prefix / "bin"):
        return path
    conda = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")
    if conda is None:
        sys.exit(f"This needs {package}: put {name} on PATH, or install micromamba to fetch it.")
    create = [conda, "create", "--yes", "--quiet", "--override-channels", "-c", "conda-forge"]
    subprocess.run([*create, "--prefix", prefix, f"{package}=*=cpu*"], check=True)
    return prefix / "bin" / name


def weights_file():
    """Return the model's GGUF file, which is fetched, converted and quantised the first time."""
    weights = TOOLS / f"{NAME}-Q4_K_M.gguf"
    if not weights.exists():
        print(f"Fetching {REPOSITORY} (6.2 GB) and converting it. This happens once.", flush=True)
        python = TOOLS / "convert" / "bin" / "python"
        whole, partial = weights.with_suffix(".bf16"), weights.with_suffix(".partial")
        # With the plainer Q4_0, the model garbles the tags around its tool calls.
        quantize = conda_program("llama-quantize", "llama.cpp")
        for command in (
            [sys.executable, "-m", "venv", python.parents[1]],
            [python, "-m", "pip", "install", "--quiet", "gguf", "huggingface_hub"],
            [python, HERE / "convert.py", REPOSITORY, whole],
            [quantize, "--token-embedding-type", "q8_0", whole, partial, "Q4_K_M", "1"],
        ):
            env = {**os.environ, "HF_HUB_DISABLE_TELEMETRY": "1"}
            done = subprocess.run(command, env=env, capture_output=True, text=True)
            if done.returncode:
                sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr[-2000:]}")
        whole.unlink()
        partial.rename(weights)
    return weights
