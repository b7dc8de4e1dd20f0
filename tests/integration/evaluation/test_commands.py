"""`runkeel eval` and `runkeel replay`, as processes."""

import asyncio
import json
import os
from pathlib import Path
from xml.etree import ElementTree

from runkeel.evaluation import reports
from runkeel.evaluation.trials import Trial
from runkeel.testing import Harness, ScriptedModel
from tests.integration.evaluation import shop
from tests.support.forks import Command

HOSTILE = "TW-B-07 \x1b[2J\x00 <b>[red]\ud800"


def runkeel(folder, *arguments):
    return Command(arguments, dict(os.environ), cwd=folder).end()


def test_a_worse_model_fails_against_the_baseline_in_every_report(tmp_path):
    evaluate = ("eval", "runkeel_examples.workshop", "--script")
    good = runkeel(tmp_path, *evaluate, "runkeel_examples.workshop_script", "--report", "good.json")
    assert good.returncode == 0, good.stdout + good.stderr
    assert "4 of 4 cases passed in 4 trials with gpt-5.4-mini (scripted)" in good.stdout

    (tmp_path / "liar.py").write_text(f"script = [{HOSTILE!a}]")
    flags = "--baseline good.json --report bad.json --junit bad.xml --min-pass-rate 0 --trials 2"
    bad = runkeel(tmp_path, *evaluate, "liar.py", *flags.split(), "--case", "no id")
    assert bad.returncode == 1, bad.stdout + bad.stderr
    assert "(now worse)" in bad.stdout
    assert "<b>[red]" in bad.stdout
    assert "\x1b" not in bad.stdout
    [case] = json.loads((tmp_path / "bad.json").read_text())["cases"]
    assert (case["change"], case["pass_rate"], case["baseline"]["pass_rate"]) == ("worse", 0, 1)
    assert [trial["answer"] for trial in case["trials"]] == [HOSTILE] * 2
    failure = ElementTree.parse(tmp_path / "bad.xml").find("*/testcase[@name='no id']/failure")
    assert "trial 2: answer.grounded: 'tw-b-07'" in failure.text


def test_a_pass_rate_is_judged_against_the_minimum_and_any_text_fits_in_junit():
    trials = [Trial(status="completed", failures=[HOSTILE] * (n == 0)) for n in range(4)]
    cases = [reports.score(f"{rate}", "a", trials, rate) for rate in (0.75, 0.76)]
    assert [case.passed for case in cases] == [True, False]
    report = reports.Report(
        module="m", started_at="", scripted=True, passed=False, cost_usd=None, cases=cases
    )
    [failure] = ElementTree.fromstring(reports.as_junit(report).encode()).iter("failure")
    assert "<b>[red]" in failure.text


def test_a_stored_run_is_replayed_exported_and_evaluated(tmp_path):
    async def record():
        url = f"sqlite:///{tmp_path}/runkeel.db"
        async with Harness(shop.shop, ScriptedModel(shop.script), database_url=url) as harness:
            await harness.approve(await harness.run("Refund A-1", run_id="r1"), by="lead")

    asyncio.run(record())
    source = Path(shop.__file__).read_text()
    (tmp_path / "shop.py").write_text(source)
    (tmp_path / "lax.py").write_text(source.replace("> 1000", "> 5000"))

    same = runkeel(tmp_path, "replay", "r1", "shop.py", "--json")
    assert (same.returncode, json.loads(same.stdout)["difference"]) == (0, None)
    lax = runkeel(tmp_path, "replay", "r1", "lax.py")
    assert (lax.returncode, lax.stdout.splitlines()) == (
        1,
        [
            "r1 (shop) differs after step 2.",
            "  recorded  it asks lead to approve refund (call 2.1)",
            "  today     it runs refund (call 2.1) as write",
        ],
    )
    (tmp_path / "shop_cases.yaml").write_text(runkeel(tmp_path, "replay", "r1", "--export").stdout)
    evaluated = runkeel(tmp_path, "eval", "shop.py", "--script", "shop.py", "--json")
    assert (evaluated.returncode, json.loads(evaluated.stdout)["passed"]) == (0, True)
