"""The README's demo, its agent and its stock NATS client work as they stand."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

from runkeel.testing import Call, ScriptedModel
from tests.docs.pages import ROOT, blocks, shows
from tests.support.forks import ForkedWorker
from tests.support.servers import Nats

pytestmark = pytest.mark.blank_database


def test_the_demo_prints_what_the_readme_shows(tmp_path):
    shown = next(block.text for block in blocks(ROOT / "README.md") if block.language == "text")
    demo = [Path(sys.executable).with_name("runkeel"), "demo", "--yes"]
    printed = subprocess.check_output(
        demo, cwd=tmp_path, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT, encoding="utf-8"
    )
    assert shows(printed, shown), printed


def test_the_counts_of_mails_are_those_that_the_benchmark_wrote():
    page = (ROOT / "docs/explanation/performance.md").read_text(encoding="utf-8")
    table = page.partition("<!-- mail -->")[2].partition("<!-- /mail -->")[0]
    rows = re.findall(r"^\| (\w+) \| (.+?) \| \d+ \| (\d+) \|", table, re.MULTILINE)
    measured = {(system, form == "defaults", mails) for system, form, mails in rows}

    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    claimed = set()
    for system, default, otherwise in re.findall(r"\| (\w+) \| (\d+) \| (\d+) \|", readme):
        claimed |= {(system, True, default), (system, False, otherwise)}
    assert claimed == measured != set()


def test_the_stock_client_gets_one_result_however_often_it_asks(tmp_path, postgres_url):
    agent, caller = (b.text for b in blocks(ROOT / "README.md") if b.language == "python")
    (module := tmp_path / "support.py").write_text(agent)
    model = ScriptedModel([Call("get_order", order_id="A-1"), "It came to 250 dollars."])

    with Nats() as nats, model.serve() as model_url:
        settings = {"broker_url": nats.url, "database_url": postgres_url, "model_url": model_url}
        ask = [sys.executable, "-c", caller.replace("nats://localhost:4222", nats.url)]
        with ForkedWorker(module, **settings).migrate():
            first, second = (subprocess.check_output(ask, text=True) for _ in range(2))

    assert (first, len(model.requests)) == (second, 2)
    assert ast.literal_eval(first)["output"] == "It came to 250 dollars."
