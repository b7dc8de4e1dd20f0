import asyncio
import re

import pytest

from runkeel import Client
from runkeel.testing import Harness, ScriptedModel
from runkeel_examples.research_script import REQUESTS, script
from runkeel_examples.turn import calls_of
from tests.support.forks import ForkedWorker
from tests.support.workers import PATIENCE, eventually


@pytest.fixture
def example():
    """Imported only once OPENAI_BASE_URL, which it reads, points at loopback."""
    from runkeel_examples import research

    return research


def plan(conversation):
    return re.findall(r"^\d+\. (.+)$", conversation.notes, re.MULTILINE)


async def test_it_replans_after_a_failure_and_its_report_outlives_a_crash(tmp_path):
    async def stalls_once_the_report_is_written(conversation):
        if not stalled and any(call.tool == "write_file" for call in calls_of(conversation)):
            stalled.append(True)
            await asyncio.Event().wait()
        return script(conversation)

    where = {"database_url": f"sqlite:///{tmp_path}/runkeel.db"}
    model, stalled = ScriptedModel(stalls_once_the_report_is_written), []
    with (
        model.serve() as url,
        ForkedWorker(
            "runkeel_examples.research", model_url=url, lease_seconds=3, **where
        ) as worker,
    ):
        async with Client(**where) as client:
            run_id = await client.submit("research", REQUESTS[0])
            await eventually(lambda: stalled)
            worker.kill()
            worker.start()
            finished = await client.result(run_id, timeout=PATIENCE)
            report = (await client.file(run_id, "report.md")).decode()

    total = f"{412 + 80 * 0.35 * 8.76:.1f} GWh"
    assert total in finished.output and total in report
    sources = re.findall(r"https://energy\.example\.com/([\w/]+)", report)
    assert sources == ["northreach/report", "saltmarsh/site", "saltmarsh/survey"]
    assert plan(model.requests[-1]) == [
        "[done] Find the output of Northreach",
        "[failed] Find the output of Saltmarsh",
        "[done] Estimate the output of Saltmarsh",
        "[done] Add up the figures",
        "[done] Write the report",
    ]
    tools = [call.tool for call in calls_of(model.requests[-1])]
    assert [tools.count(name) for name in ("researcher", "run_python", "write_file")] == [4, 1, 1]
    assert "That figure is not published" in str(model.requests[-1].messages)


async def test_it_keeps_to_a_plan_that_works_and_gives_up_when_no_way_is_left(example):
    async with Harness(example.research, ScriptedModel(script)) as harness:
        easy = await harness.run("What do Northreach and Highfell produce?")
        hopeless = await harness.run("What does Greywater produce?")
        assert await harness.client.files(hopeless.run_id) == {}
    assert "560 GWh" in easy.output
    assert hopeless.error.code == "gave_up"
    assert "Find the output of Greywater; Estimate the output of" in hopeless.error.message


def test_the_web_is_searched_only_on_the_endpoint_that_hosts_a_search(example, monkeypatch):
    assert not example.with_web_search("gpt-5.4-mini").hosted_tools
    monkeypatch.delenv("OPENAI_BASE_URL")
    assert len(example.with_web_search("gpt-5.4-mini").hosted_tools) == 1
