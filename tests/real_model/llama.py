"""A small real model, served on this machine's CPU by llama.cpp."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.network import HOST
from tests.support.programs import TOOLS
from tests.support.server import Server

REPOSITORY = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
NAME = REPOSITORY.partition("/")[2]
CONTEXT = 4096
HERE = Path(__file__).parent


class Llama(Server):
    def __init__(self, threads):
        self._command = (_program("llama-server"), "--model", _weights(), "--threads", threads)
        super().__init__()
        self.url = f"http://{HOST}:{self.port}/v1"

    def _launch(self):
        return self._spawn(
            *self._command,
            *("--host", HOST, "--port", self.port, "--offline", "--no-webui"),
            *("--jinja", "--chat-template-file", HERE / "template.jinja"),
            *("--ctx-size", CONTEXT, "--parallel", 1, "--temp", 0),
        )

    def _answers(self):
        return b" 200 " in (self._exchange(b"GET /health HTTP/1.1\r\nHost: llama\r\n\r\n") or b"")


def _program(name):
    prefix = TOOLS / "llama.cpp"
    if path := shutil.which(name) or shutil.which(name, path=prefix / "bin"):
        return path
    conda = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")
    if conda is None:
        sys.exit(f"This needs llama.cpp: put {name} on PATH, or install micromamba to fetch it.")
    create = [conda, "create", "--yes", "--quiet", "--override-channels", "-c", "conda-forge"]
    subprocess.run([*create, "--prefix", prefix, "llama.cpp=*=cpu*"], check=True)
    return prefix / "bin" / name


def _weights():
    weights = TOOLS / f"{NAME}-q8.gguf"
    if not weights.exists():
        print(f"Fetching {REPOSITORY} (3.4 GB) and converting it. This happens once.", flush=True)
        python = TOOLS / "convert" / "bin" / "python"
        whole, partial = weights.with_suffix(".bf16"), weights.with_suffix(".partial")
        for command in (
            [sys.executable, "-m", "venv", python.parents[1]],
            [python, "-m", "pip", "install", "--quiet", "gguf", "huggingface_hub"],
            [python, HERE / "convert.py", REPOSITORY, whole],
            [_program("llama-quantize"), whole, partial, "Q8_0", "2"],
        ):
            env = {**os.environ, "HF_HUB_DISABLE_TELEMETRY": "1"}
            done = subprocess.run(command, env=env, capture_output=True, text=True)
            if done.returncode:
                sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr[-2000:]}")
        whole.unlink()
        partial.rename(weights)
    return weights
