"""A 0.1.0 `Client` with a database URL reads journals itself, and must get the right result."""

from runkeel import Client, Fatal, Tenant, tool
from runkeel.testing import Call, Harness, ScriptedModel
from tests.support.agents import agent
from tests.support.databases import database_of
from tests.upgrade.old_client import OldClient


async def test_an_old_client_reads_the_result_of_a_run_with_newer_entries(old_release, tmp_path):
    url = f"sqlite:///{tmp_path / 'runkeel.db'}"
    failures = [ConnectionError()] * 4

    def tenants(name):
        if failures:  # The run journals that its model call is delayed, which 0.1.0 never did.
            raise failures.pop()
        return Tenant()

    async with Harness(agent(), ScriptedModel(["Hello"]), tenants=tenants, database_url=url) as new:
        await new.run("Hi", run_id="delayed")
        async with database_of(new).read() as connection:
            version = await connection.exec_driver_sql("SELECT version FROM runkeel_runs")
            assert version.scalar_one() == 2
    async with Client(database_url=url) as client:
        expected = await client.result("delayed")

    async with OldClient(old_release.env | {"RUNKEEL_DATABASE_URL": url}) as old_client:
        result = await old_client.call("result", "delayed", timeout=30)
    assert result["output"] == "Hello"
    assert result["usage"].items() <= expected.usage.model_dump().items()


async def test_an_old_client_reads_a_batchs_run_that_met_a_fatal_and_its_retry(
    old_release, tmp_path
):
    url = f"sqlite:///{tmp_path / 'runkeel.db'}"
    errors = [Fatal("no password")]

    @tool
    def post() -> str:
        if errors:
            raise errors.pop()
        return "posted"

    model = ScriptedModel([[Call("post"), Call("post")], "Done."])
    async with Harness(agent(post), model, database_url=url) as new:
        await new.run("Hi", run_id="first", batch="night")
        expected = await new.get(await new.client.retry("first", "second"))

    async with OldClient(old_release.env | {"RUNKEEL_DATABASE_URL": url}) as old_client:
        failed = await old_client.call("result", "first", timeout=30)
        retried = await old_client.call("result", "second", timeout=30)
    assert (failed["error"]["code"], retried["output"]) == ("tool_failed", "Done.")
    assert retried["usage"].items() <= expected.usage.model_dump().items()
    assert [effect["outcome"] for effect in retried["effects"]] == ["done", "done"]
