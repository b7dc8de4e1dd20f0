"""The command line and a worker on a NATS cluster that loses a server."""

import pytest

from runkeel.testing import ScriptedModel
from tests.support.cli import Cli
from tests.support.clusters import NatsCluster
from tests.support.desk import script
from tests.support.forks import ForkedWorker


@pytest.mark.slow
def test_submit_succeeds_from_the_moment_that_the_leader_is_killed(postgres_url):
    with NatsCluster() as cluster, ScriptedModel(script).serve() as model_url:
        settings = {"broker_url": cluster.url, "database_url": postgres_url}
        operator, caller = Cli(**settings), Cli(broker_url=cluster.url)
        operator("migrate")
        operator("doctor")
        with ForkedWorker("tests.support.desk", model_url=model_url, **settings):
            caller("submit", "desk", "before")
            cluster.stream_leader("RUNKEEL_COMMANDS").kill()
            for number in range(12):
                result = caller("submit", "desk", number, "--json", "--timeout=90").json
                assert result["output"] == f"You said: {number}"
        assert len(operator("runs", "--json").json) == 13
