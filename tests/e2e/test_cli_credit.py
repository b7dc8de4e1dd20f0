"""`runkeel credit`, against a worker that has approver keys."""

from decimal import Decimal

import pytest

from runkeel.testing import Reply, ScriptedModel
from tests.integration.models.helpers import chat_body
from tests.support.cli import Cli
from tests.support.forks import ForkedWorker


@pytest.mark.slow
def test_an_operator_sees_the_amount_signs_for_it_and_finds_it_in_the_usage(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    url = f"sqlite:///{tmp_path / 'runkeel.db'}"
    cli = Cli(database_url=url, tenant="capped")
    cli("keygen", "ops")
    no_usage = Reply(body=chat_body(content="Yes.") | {"usage": None})
    with (
        ScriptedModel([no_usage]).serve() as model_url,
        ForkedWorker(
            "tests.support.desk", database_url=url, model_url=model_url, approver_keys=tmp_path
        ),
    ):
        cost = cli("submit", "desk", "go", "--json", "-q").json["usage"]["cost_usd"]
        credit = ("credit", "--since=1h", "--reason=The outage", "--signing-key=ops.key")
        assert cli(*credit, "--dry-run", "--json").json["amount_usd"] == cost
        unconfirmed = cli(*credit, status=2)
        assert f"give --yes to credit ${cost}" in unconfirmed.err
        assert "not free: 1 call" in unconfirmed.out
        assert "must be signed" in cli("credit", "--since=1h", "--yes", status=3).err
        with cli.terminal(*credit) as terminal:
            terminal.expect(f"${cost} for 1 call? [y/N]", typed="y")
            terminal.expect(f"Credited ${cost} for 1 call.")
            assert terminal.end() == 0
        assert "no estimated spend" in cli(*credit, "--yes").out

    report = cli("usage", "--json").json
    [budget], [given] = report["budgets"], report["credits"]
    assert Decimal(cost) > 0 and budget["left_usd"] == budget["budget_usd"]
    assert (given["by"], given["amount_usd"], report["total"]["credited_usd"]) == (
        "ops",
        cost,
        cost,
    )
    assert "The outage" in cli("usage").out
