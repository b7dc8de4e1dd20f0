"""Released versions of runkeel, installed from this repository's history."""

import os
import subprocess
import sys
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

from tests.support.workers import ROOT

# The commit of each release. Add one when it is released.
COMMITS = {"0.1.0": "e2e1276"}


@dataclass(frozen=True)
class Release:
    """A release that is installed in a folder of its own. It shares our dependencies."""

    version: str
    folder: Path

    @property
    def env(self) -> dict[str, str]:
        """The variables under which a new process imports this release, and not the checkout."""
        path = os.pathsep.join([str(self.folder), str(ROOT)])
        return {"PYTHONPATH": path, "TEST_RELEASE": self.version}


def install(version: str, folder: Path) -> Release:
    """Install a release into `folder`, without its dependencies."""
    with tempfile.TemporaryDirectory() as scratch:
        source = _export(COMMITS[version], Path(scratch))
        pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, "install", "--no-deps", "--target", folder, source], check=True)
    release = Release(version, folder)

    # If the checkout were imported in its place, an upgrade from it would prove nothing.
    imported = subprocess.check_output(
        [sys.executable, "-c", "import runkeel_migrations as m; print(m.__file__)"],
        env=os.environ | release.env,
        text=True,
    )
    assert Path(imported.strip()).is_relative_to(folder), imported
    return release


def _export(commit: str, scratch: Path) -> Path:
    """Write a commit's files to a folder in `scratch`, and return that folder."""
    archive = scratch / "source.zip"
    exported = subprocess.run(
        ["git", "-C", ROOT, "archive", "--output", archive, commit], capture_output=True, text=True
    )
    if exported.returncode != 0:
        raise RuntimeError(
            f"The upgrade tests install the commit {commit}, which this checkout does not have. "
            f"In a shallow clone, run `git fetch --unshallow`. Git said: {exported.stderr.strip()}"
        )
    with zipfile.ZipFile(archive) as files:
        files.extractall(scratch / "source")
    return scratch / "source"
