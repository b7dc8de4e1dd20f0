"""Versions on the command line: usage, runs, replay, eval and doctor."""

import asyncio
import csv
import io

import pytest

from runkeel.testing import Harness, ScriptedModel
from tests.integration.versions.shop import script, support
from tests.support.cli import Cli

MODULE = """
from runkeel import Limits
from tests.integration.versions.shop import script, support

default = support("v1")
canary = support("v3", 0.25, limits=Limits(max_steps=1))
"""


async def play(database_url):
    agents = [support(None), support("v2", 0), support("v1", 0)]
    async with Harness(agents, ScriptedModel(script), database_url=database_url) as harness:
        await harness.run("hello")
        await harness.cancel(await harness.run("hello", not_before="2100-01-01T00:00:00Z"))
        await harness.approve(await harness.run("call refund", agent_version="v1", run_id="paid"))
        await harness.reject(await harness.run("call refund", agent_version="v2"))
        await harness.run("hello", agent_version="v2", dry_run=True)
        await harness.run("call refund", agent_version="v2")
        short = await harness.run("call refund", agent_version="v2", limits={"max_steps": 1})
        await harness.approve(short)
        await harness.client.retry(short.run_id, new_run_id="again", limits={"max_steps": 5})
        await harness.get("again")


@pytest.fixture
def cli(database_url):
    asyncio.run(play(database_url))
    return Cli(database_url=database_url)


@pytest.fixture
def module(tmp_path):
    (tmp_path / "canary.py").write_text(MODULE)
    return str(tmp_path / "canary.py")


def test_usage_compares_versions_and_runs_filters_by_them(cli):
    report = cli("usage", "--json", "--group-by=agent_version").json
    names = ("agent_version", "runs", "failed", "steps_per_run", "approvals", "rejected_approvals")
    assert [tuple(row[name] for name in names) for row in report["versions"]] == [
        (None, 1, 0, 1, 0, 0),
        ("v1", 1, 0, 2, 1, 0),
        ("v2", 3, 1, 2, 2, 1),
    ]
    steps = [(row["agent_version"], row["steps"]) for row in report["usage"]]
    assert steps == [(None, 1), ("v1", 2), ("v2", 6)]
    assert report["versions"][1]["cost_usd_per_run"] == report["usage"][1]["cost_usd"]

    assert "1 (33.3%)" in cli("usage", "--group-by=agent_version").out
    rows = csv.DictReader(io.StringIO(cli("usage", "--versions", "--csv").out))
    assert [row["runs"] for row in rows] == ["1", "1", "3"]
    assert cli("usage", "--versions", "--json", "--until=1h").json == []
    assert cli("usage", "--versions", "--json", "--tenant=another").json == []
    assert cli("runs", "--agent-version=v1").out.split()[6:8] == ["paid", "support@v1"]


def test_replay_and_doctor_tell_what_a_module_would_change(sqlite_url, module):
    asyncio.run(play(sqlite_url))
    cli = Cli(database_url=sqlite_url)

    assert "no difference" in cli("replay", "paid", module).out
    assert "stops as max_steps" in cli("replay", "paid", module, "--agent-version=v3", status=1).out
    refusal = cli("replay", "paid", module, "--agent-version=v9", status=None).err
    assert "no agent has the version 'v9'; there are: v1, v3" in refusal

    findings = [
        each["message"] for each in cli("doctor", module, "--json", status=None).json["findings"]
    ]
    assert "support: new runs go 25% to v3, and the rest to v1." in findings
    assert any("lacks the version 'v2', which has 1 open run." in each for each in findings)


def test_eval_tries_the_default_or_the_version_that_is_named(module, tmp_path):
    cases = tmp_path / "cases.yaml"
    cases.write_text("- {name: greeting, input: hello, expect: {status: completed}}")

    def answers(*flags):
        done = Cli().apart(
            "eval", module, str(cases), "--script", module, "--json", "--trials=3", *flags
        )
        assert done.status == 0, done
        return [trial["answer"] for trial in done.json["cases"][0]["trials"]]

    assert answers() == ["I am v1."] * 3
    assert answers("--agent-version=v3") == ["I am v3."] * 3
