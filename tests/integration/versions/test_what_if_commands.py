"""`runkeel what-if` and `compare`, against a worker."""

from runkeel.testing import Call, ScriptedModel
from tests.support.cli import Cli
from tests.support.forks import ForkedWorker

ESCAPE = "\x1b[2J"


def test_a_what_if_is_run_and_printed_beside_its_original(sqlite_url):
    look = Call("get_order", order_id="A-1")
    refund = Call("refund", order_id="A-1", cents=500)
    replies = [look, "No refund.", refund, f"Refunded.\n● step 9{ESCAPE}", "No refund."]
    cli = Cli(database_url=sqlite_url)
    with (
        ScriptedModel(lambda conversation: replies.pop(0)).serve() as url,
        ForkedWorker("tests.e2e.console.agents", database_url=sqlite_url, model_url=url),
    ):
        cli("submit", "greeter", "My teapot broke.", "--run-id=r", "--agent-version=v1", "-q")
        flags = ("--step=2", "--agent-version=v2", "--new-run-id=tried", "--by=ann")
        printed = cli("what-if", "r", *flags).out
        same = cli("what-if", "r", "--step=2", "--json").json
        assert "the last to go on from is 2" in cli("what-if", "r", "--step=3", status=3).err

    rows = [[cell.strip() for cell in line.split("│")] for line in printed.splitlines()]
    assert rows[0] == ["Original, as greeter@v1", "What if, as greeter@v2"]
    assert ["┆ No refund.", "→ calls refund"] in rows
    assert ["", "← refund: simulated"] in rows
    assert rows[-1] == ["They first differ in step 2: other tools."]
    assert ESCAPE not in printed and "│ ● step 9" not in printed
    assert cli("compare", "tried").out == printed
    assert [(pair["step"], pair["likeness"]) for pair in same["steps"]] == [(2, "same")]
    assert same["what_if"]["what_if_of"] == same["original"]["run_id"] == "r"

    assert "make one with runkeel what-if r" in cli("compare", "r", status=2).err
    story = cli("show", "tried").out
    assert "what if: goes on from step 2 as greeter@v2, for ann" in story
    requests = [cli("show", run_id, "--request=2") for run_id in ("r", "tried")]
    assert requests[0].json == requests[1].json and not requests[1].err
    assert "is a what-if: name 'r'" in cli("replay", "tried", "--export", status=2).err
    assert [row["runs"] for row in cli("usage", "--versions", "--json").json] == [1]
