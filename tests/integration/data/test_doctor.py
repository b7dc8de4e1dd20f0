"""`runkeel doctor` finds what is wrong, says what to do, and changes nothing."""

import json

import pytest

from runkeel import Model, RunkeelError, Tenant
from runkeel.models.server import Server, http_client
from runkeel.worker.settings import Settings
from runkeel_cli.doctor.agents import lacks_key
from runkeel_cli.doctor.report import examine
from tests.integration.data import agents
from tests.integration.data.agents import do
from tests.integration.data.site import runkeel
from tests.support.servers import Redis, free_port
from tests.support.workers import eventually


async def faults(module=None, **settings):
    """What is not ok, as lines of level, area and message."""
    report = await examine(Settings(**settings), module and str(module))
    return "\n".join(f"{x.level} {area}: {x.message}" for area, x in report if x.level != "ok")


async def test_a_sound_installation_passes(postgres_url, nats, new_site):
    site = await new_site(postgres_url, nats.url).prepare()
    done = await site.cli("doctor", agents.__name__, "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["healthy"]) == (0, True)
    advice = [finding for finding in report["findings"] if finding["level"] != "ok"]
    assert [finding["level"] for finding in advice] == ["warning"] * 3
    assert sum("give it Model(patience=" in finding["message"] for finding in advice) == 2
    assert sum("names are only claims" in finding["message"] for finding in advice) == 1
    areas = [finding["area"] for finding in report["findings"]]
    assert areas == ["database", "schema", "work", "broker", "agents", "agents", "agents"]


async def test_an_agent_with_patience_needs_no_advice(tmp_path):
    report = await examine(
        Settings(database_url=f"sqlite:///{tmp_path}/runkeel.db"), "runkeel_examples.flights"
    )
    assert [finding.level for area, finding in report if area == "agents"] == ["ok"]


async def test_servers_that_are_away_are_named_without_their_passwords():
    database, broker = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
    done = await runkeel(
        "doctor",
        database_url=f"postgresql://me:hunter2@{database}/shop",
        broker_url=f"redis://me:hunter2@{broker}",
    )
    assert done.returncode == 1
    assert f"problem  database  cannot use the database at postgresql://{database}" in done.stdout
    assert f"problem  broker    Cannot connect to the broker at redis://{broker}" in done.stdout
    assert "hunter2" not in done.stdout + done.stderr


@pytest.mark.blank_database
async def test_what_is_unprepared_is_left_so(postgres_url, nats, namespace, tmp_path):
    settings = {"database_url": postgres_url, "broker_url": nats.url, "namespace": namespace}
    found = await faults(**settings)
    assert [line.split(":")[0] for line in found.splitlines()] == [
        "problem schema",
        *["problem broker"] * 2,
    ]
    assert found.count("run `runkeel migrate`") == 3
    assert await faults(**settings) == found
    assert "PostgreSQL needs a broker" in await faults(database_url=postgres_url)
    assert "problem database: the database URL must be" in await faults(database_url="mysql://a")
    assert await faults(database_url=f"sqlite:///{tmp_path}/new.db") == ""
    assert not list(tmp_path.iterdir())


async def test_a_database_url_that_cannot_work_is_explained(postgres, tmp_path):
    for url, cause in (
        (f"{postgres.url}?colour=red", '"colour": take it out of the URL'),
        (f"{postgres.url}?ssl=require", "rejected SSL upgrade"),
        (f"{postgres.url}-absent", 'database "postgres-absent" does not exist'),
        (f"sqlite:///{tmp_path}", "unable to open database file"),
    ):
        assert cause in await faults(database_url=url)


async def test_settings_that_lose_work_are_problems(postgres, postgres_url, new_site):
    name = postgres_url.rpartition("/")[2]
    with Redis(config="appendfsync everysec") as redis:
        async with await new_site(postgres_url, redis.url).prepare() as site:
            postgres.execute(f"ALTER DATABASE {name} SET synchronous_commit = off")
            postgres.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
            found = await faults(**site.settings)
    assert "problem database: With synchronous_commit off" in found
    assert "problem database: It is read-only" in found
    assert "problem broker: A power cut can lose confirmed commands: set appendfsync" in found


async def test_a_user_without_rights_is_told_what_to_grant(postgres_url, nats, new_site):
    site = await new_site(postgres_url, nats.url).prepare()
    await site.sql(f"CREATE ROLE {site.namespace} LOGIN")
    url = postgres_url.replace("postgres@", f"{site.namespace}@")
    assert "lacks DELETE on runkeel_" in await faults(**site.settings | {"database_url": url})
    with pytest.raises(RunkeelError, match="permission denied for table runkeel_"):
        async with site.serving(database_url=url):
            pytest.fail("the worker started")

    grant = "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public"
    await site.sql(f"{grant} TO {site.namespace}")
    assert "lacks USAGE on " in await faults(**site.settings | {"database_url": url})
    await site.sql(f"GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO {site.namespace}")
    assert await faults(**site.settings | {"database_url": url}) == ""
    async with site.serving(database_url=url):
        await site.run([do("charge", order="1")], session_id="s")
        assert (await site.erase(session_id="s"))["runs"] == 1


async def test_stuck_work_and_a_missing_index_are_found(idle_site):
    site = idle_site
    async with site.serving():
        await site.client.submit("clerk", [do("ship", order="1")])
        await site.event("outcome.unknown")
        await site.client.submit("clerk", "x", run_id="r", not_before="2999-01-01T00:00:00Z")
        await eventually(lambda: site.sql("SELECT 1 FROM runkeel_runs WHERE run_id = 'r'"))
    await site.sql("UPDATE runkeel_runs SET status = 'queued', wake_at = 0 WHERE run_id = 'r'")
    found = await faults(**site.settings)
    assert "warning work: Runs of 'clerk' have had no worker for over 5 minutes" in found
    assert "warning work: The outcome of 1 call is unknown" in found

    await site.sql("DROP INDEX runkeel_runs_name")
    assert "problem schema: Missing are runkeel_runs_name" in await faults(**site.settings)


LIFESPAN = """
async def lifespan():
    print("connecting")
    raise ConnectionError("hunter2")
    yield
"""
GATED = """
@tool(approval=Approval(approvers=["finance"]))
def refund() -> str:
    "Refund."
"""


@pytest.mark.parametrize(
    ("before", "arguments", "expected"),
    [
        ("", "model='home-made'", "warning agents: a: 'home-made' has no known price"),
        ("", "model='home-made', limits=Limits(max_cost_usd=1)", "problem agents: agent 'a' runs"),
        ("1 / 0", "model='gpt-4o'", "shop.py:2: ZeroDivisionError"),
        (LIFESPAN, "model='gpt-4o'", "did not start: ConnectionError"),
        (GATED, "model='gpt-4o', tools=[refund]", "warning agents: a: its tools name approvers"),
        (
            GATED.replace('approvers=["finance"]', "quorum=2"),
            "model='gpt-4o', tools=[refund]",
            "names are only claims",
        ),
    ],
    ids=["no price", "a cap with no price", "no import", "no start", "no approver keys", "quorum"],
)
async def test_faults_of_agents_are_found(
    tmp_path, monkeypatch, capsys, before, arguments, expected
):
    monkeypatch.syspath_prepend(tmp_path)
    module = tmp_path / "shop.py"
    module.write_text(f"from runkeel import *\n{before}\nagent = Agent(name='a', {arguments})\n")
    found = await faults(module, database_url=f"sqlite:///{tmp_path}/new.db")
    assert expected in found
    assert "hunter2" not in found
    assert capsys.readouterr().out == ""


async def test_a_key_is_wanted_only_at_openai_and_then_for_every_tenant():
    async with http_client() as http:
        keyless, keyed = (Server(Model("gpt-4o", api_key=key), http) for key in (None, "key"))
    assert not lacks_key(keyless, [])
    keyless.needs_key = keyed.needs_key = True
    assert lacks_key(keyless, [])
    assert not lacks_key(keyed, [])
    assert not lacks_key(keyless, [Tenant(api_key="theirs")])
    assert lacks_key(keyless, [Tenant(api_key="theirs"), Tenant()])
