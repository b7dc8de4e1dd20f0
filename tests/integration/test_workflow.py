"""The GitHub workflow, and what `make test` needs of the machine that runs it."""

import re
import subprocess

import pytest
import yaml

from tests.support.programs import PROGRAMS, find
from tests.support.workers import ROOT

WORKFLOW = ROOT / ".github/workflows/test.yml"
JOBS = yaml.safe_load(WORKFLOW.read_text())["jobs"]


def actionlint(path):
    return subprocess.run([find("actionlint"), path], capture_output=True, text=True)


@pytest.mark.slow
def test_actionlint_takes_the_workflow_and_would_refuse_a_mistake(tmp_path):
    checked = actionlint(WORKFLOW)
    assert checked.returncode == 0, checked.stdout + checked.stderr

    mistaken = tmp_path / "mistaken.yml"
    mistaken.write_text(WORKFLOW.read_text().replace("timeout-minutes", "time-out-minutes"))
    assert "time-out-minutes" in actionlint(mistaken).stdout


def test_the_workflow_calls_make_test():
    assert JOBS["test"]["steps"][-1] == {"run": "make test"}


def test_the_kafka_job_gives_the_tests_the_broker_that_it_starts():
    job = JOBS["real-kafka"]
    [(host, service)] = job["services"].items()
    address = service["env"]["KAFKA_ADVERTISED_LISTENERS"].removeprefix("PLAINTEXT://")

    assert address.startswith(f"{host}:")
    assert job["steps"][-1] == {"run": f"make test-kafka TEST_KAFKA_URL=kafka://{address}"}


def test_the_documented_apt_command_installs_all_that_make_test_needs():
    page = (ROOT / "docs/development/contributing.md").read_text(encoding="utf-8")
    [documented] = re.findall(r"^sudo apt-get install (.*)", page, re.MULTILINE)
    needed = {packages.debian for packages in PROGRAMS.values() if not packages.only_for_slow_tests}
    assert set(documented.split()) == needed
