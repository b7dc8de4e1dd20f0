"""Other people's servers, each installed in an environment of its own the first time."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support.network import HOST, free_port
from tests.support.programs import TOOLS, find

# The versions that the docs report on.
LITELLM = ["litellm[proxy]==1.108.22"]
PYTHON_MCP_SERVERS = ["mcp-server-git==2026.10.19", "mcp-server-time==2026.10.19"]
NODE_MCP_SERVERS = [
    f"@modelcontextprotocol/server-{name}@2026.8.31"
    for name in ("everything", "filesystem", "memory")
]


def from_pypi(program: str, folder: str, requirements: list[str]) -> Path:
    """Return a program of these packages."""
    prefix = TOOLS / folder
    if not (prefix / "bin" / program).exists():
        subprocess.run([sys.executable, "-m", "venv", prefix], check=True)
        pip = [prefix / "bin" / "python", "-m", "pip", "install", "--quiet", "--no-compile"]
        subprocess.run([*pip, *requirements], check=True)
    return prefix / "bin" / program


def from_npm(program: str, folder: str, packages: list[str]) -> Path:
    """Return a script of these packages."""
    script = TOOLS / folder / "node_modules" / ".bin" / program
    if not script.exists():
        quiet = ["--loglevel=error", "--no-audit", "--no-fund", "--no-update-notifier"]
        install = [find("npm"), "install", *quiet, "--ignore-scripts", "--prefix", TOOLS / folder]
        subprocess.run([*install, *packages], check=True)
    return script


def litellm() -> Path:
    return from_pypi("litellm", "litellm", LITELLM)


def mcp_server(name: str) -> list[str | Path]:
    """Return the command that starts one of the reference MCP servers."""
    program = f"mcp-server-{name}"
    if name in ("git", "time"):
        return [from_pypi(program, "mcp-python", PYTHON_MCP_SERVERS)]
    return [find("node"), from_npm(program, "mcp-node", NODE_MCP_SERVERS)]


def confined(home: Path) -> dict[str, str]:
    """Return an environment with none of the developer's keys or files.

    Its proxy is a closed port, so a server that calls home despite its settings gets nowhere.
    """
    nowhere = f"http://{HOST}:{free_port()}"
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "HTTP_PROXY": nowhere,
        "HTTPS_PROXY": nowhere,
        "NO_PROXY": HOST,
        "DO_NOT_TRACK": "1",
    }
