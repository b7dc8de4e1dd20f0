"""Finds the programs that tests need. Run as a module, it installs the missing ones.

Those that only the slow tests need are installed only with `--all`. It says what it installs,
and where, before it does so.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

TOOLS = Path(__file__).resolve().parents[2] / ".tools"


class Packages(NamedTuple):
    """The names of the packages that hold a program, in Debian and in conda-forge."""

    debian: str | None
    conda: str | None
    # Needs no other package, so Debian's can be unpacked into TOOLS without root.
    standalone: bool = False
    only_for_slow_tests: bool = False


PROGRAMS = {
    "postgres": Packages("postgresql", "postgresql"),
    "initdb": Packages("postgresql", "postgresql"),
    "pg_dump": Packages("postgresql", "postgresql"),
    "pg_restore": Packages("postgresql", "postgresql"),
    "psql": Packages("postgresql", "postgresql"),
    "nats-server": Packages("nats-server", None, standalone=True),
    "rabbitmq-server": Packages("rabbitmq-server", "rabbitmq-server"),
    "epmd": Packages("rabbitmq-server", "rabbitmq-server"),
    "redis-server": Packages("redis-server", "redis-server"),
    "prometheus": Packages("prometheus", None, standalone=True),
    "promtool": Packages("prometheus", None, standalone=True),
    "pgbouncer": Packages("pgbouncer", None),
    "nginx": Packages("nginx", None, standalone=True, only_for_slow_tests=True),
    "chromium": Packages("chromium", None),
    "node": Packages("nodejs", "nodejs"),
    "npm": Packages("npm", "nodejs"),
    # Debian 12 has only the retired Compose 1.
    "docker-compose": Packages(None, "docker-compose", only_for_slow_tests=True),
    "kustomize": Packages(None, "kustomize", only_for_slow_tests=True),
    "kube-apiserver": Packages(None, "kubernetes-server", only_for_slow_tests=True),
    "kubectl": Packages(None, "kubernetes-client", only_for_slow_tests=True),
    "actionlint": Packages(None, "actionlint", only_for_slow_tests=True),
    "etcd": Packages(None, "etcd", only_for_slow_tests=True),
}


# What the Node.js example in the docs imports, and the reference client of AG-UI.
NODE_PACKAGES = {
    "@nats-io/transport-node": "3",
    "@nats-io/jetstream": "3",
    "@ag-ui/client": "1.0.5",
}
NODE_MODULES = TOOLS / "javascript" / "node_modules"


def find(name: str) -> str:
    """Return the program's path, or raise an error that says how to install it."""
    path = _locate(name)
    if path is None:
        slow = name in PROGRAMS and PROGRAMS[name].only_for_slow_tests
        target = "test-all" if slow else "tools"
        raise FileNotFoundError(f"{_advice(name)} `make {target}` installs what it can.")
    return path


def _locate(name: str) -> str | None:
    folders = [
        # Ahead of PATH, where Debian puts a wrapper that insists on the system's data directory.
        "/usr/lib/rabbitmq/bin",
        *os.get_exec_path(),
        *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True),
        "/usr/sbin",
        *sorted(TOOLS.glob("*/bin")),
        *sorted(TOOLS.glob("debian/usr/*bin")),
    ]
    return shutil.which(name, path=os.pathsep.join(map(str, folders)))


def _advice(name: str) -> str:
    debian, conda, *_ = PROGRAMS.get(name, Packages(None, None))
    ways = ["put it on PATH"]
    if debian:
        ways.append(f"run `sudo apt-get install {debian}`")
    if conda:
        ways.append(f"install micromamba, which fetches conda-forge's {conda}")
    return f"The tests need {name}: {', or '.join(ways)}."


def _missing() -> list[str]:
    everything = "--all" in sys.argv
    wanted = [name for name in PROGRAMS if everything or not PROGRAMS[name].only_for_slow_tests]
    return [name for name in wanted if _locate(name) is None]


def _announce(packages: Iterable[str], source: str, place: object) -> None:
    print(f"Installing {', '.join(sorted(packages))} from {source} into {place}", flush=True)


def _install_from_debian() -> None:
    packages = {PROGRAMS[name].debian for name in _missing()} - {None}
    if packages and os.geteuid() == 0 and shutil.which("apt-get"):
        _announce(packages, "apt", "the system, which may start their services")
        env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
        subprocess.run(["apt-get", "update", "-qq"], env=env)
        install = ["apt-get", "install", "-qq", "--yes", "--no-install-recommends"]
        subprocess.run([*install, *sorted(packages)], env=env)


def _unpack_from_debian() -> None:
    packages = {PROGRAMS[name].debian for name in _missing() if PROGRAMS[name].standalone}
    if packages and shutil.which("apt-get"):
        _announce(packages, "apt", TOOLS / "debian")
        TOOLS.mkdir(exist_ok=True)
        subprocess.run(["apt-get", "download", "-qq", *sorted(packages)], cwd=TOOLS)
        for archive in TOOLS.glob("*.deb"):
            subprocess.run(["dpkg", "--extract", archive, TOOLS / "debian"])
            archive.unlink()


def _install_from_conda_forge() -> None:
    conda = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")
    packages = {PROGRAMS[name].conda for name in _missing()} - {None}
    for package in sorted(packages) if conda else ():
        _announce([package], "conda-forge", TOOLS / package)
        create = [conda, "create", "--yes", "--quiet", "--override-channels", "-c", "conda-forge"]
        subprocess.run([*create, "--prefix", TOOLS / package, package])


def _missing_node_packages() -> list[str]:
    return [
        f"{name}@{version}"
        for name, version in NODE_PACKAGES.items()
        if not (NODE_MODULES / name).is_dir()
    ]


def _install_from_npm() -> None:
    npm, packages = _locate("npm"), _missing_node_packages()
    if npm and packages:
        _announce(packages, "npm", NODE_MODULES)
        quiet = ["--loglevel=error", "--no-audit", "--no-fund", "--no-update-notifier"]
        install = [npm, "install", *quiet, "--ignore-scripts", "--prefix", NODE_MODULES.parent]
        env = {**os.environ, "PATH": f"{Path(npm).parent}{os.pathsep}{os.environ['PATH']}"}
        subprocess.run([*install, *packages], env=env)


if __name__ == "__main__":
    _install_from_debian()
    _unpack_from_debian()
    _install_from_conda_forge()
    _install_from_npm()
    lacking = [f"The tests need npm to install {name}." for name in _missing_node_packages()]
    sys.exit("\n".join([*map(_advice, _missing()), *lacking]) or None)
