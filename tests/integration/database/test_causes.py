"""`/readyz` and `doctor` name what is wrong with the database, and `/healthz` passes throughout."""

import shutil
import sqlite3
from types import SimpleNamespace

import pytest
from sqlalchemy import event, exc, text

from runkeel.store.database import Database
from runkeel.store.dialects.troubles import Trouble, trouble_of
from runkeel.worker.settings import Settings
from runkeel_cli.doctor.report import examine
from tests.integration.database.helpers import readiness, until_it_says
from tests.support.network import HOST, Proxy, free_port
from tests.support.servers import PgBouncer

NO_SPACE = """
CREATE FUNCTION no_space() RETURNS {kind} LANGUAGE plpgsql
AS $$ BEGIN RAISE 'could not extend file' USING ERRCODE = 'disk_full'; END $$
"""


async def doctors_problems(url):
    report = await examine(Settings(database_url=url), None)
    found = (finding for area, finding in report if area == "database")
    return "\n".join(finding.message for finding in found if finding.level != "ok")


@pytest.mark.slow
async def test_each_trouble_of_postgresql_is_named_and_then_cleared(role, nats, new_site):
    site = await new_site(role.url, nats.url).prepare()
    port = free_port()
    async with site.serving(http_port=port):
        for change, undo, cause, doctors_words in [
            ("NOLOGIN", "LOGIN", "the database refuses the login", "refuses the login"),
            (
                "CONNECTION LIMIT 0",
                "CONNECTION LIMIT -1",
                "the database has too many connections",
                "has too many connections",
            ),
            (
                "SET default_transaction_read_only = on",
                "RESET ALL",
                "the database is read-only",
                "It is read-only",
            ),
        ]:
            role.alter(change)
            role.disconnect()
            await until_it_says(port, cause)
            assert doctors_words in await doctors_problems(role.url)
            role.alter(undo)
        await until_it_says(port, "ready")


async def test_a_silent_database_is_not_taken_for_the_broker(postgres_url, nats, new_site):
    site = await new_site(postgres_url, nats.url).prepare()
    route, port = site.enter_context(Proxy(postgres_url)), free_port()
    url = f"{route.url}?connect_timeout=1"
    async with site.serving(database_url=url, http_port=port, lease_seconds=2):
        await until_it_says(port, "ready")
        route.freeze()
        await until_it_says(port, "the database does not answer")
        assert "within 1 s (the database does not answer)" in await doctors_problems(url)
        route.restore()
        await until_it_says(port, "ready")


async def test_a_full_disk_is_named_although_postgresql_still_answers_queries(
    postgres_url, nats, new_site
):
    site = await new_site(postgres_url, nats.url).prepare()
    port = free_port()
    async with site.serving(http_port=port) as engine:
        await site.sql(NO_SPACE.format(kind="trigger"))
        await site.sql("CREATE TRIGGER a BEFORE INSERT ON runkeel_runs EXECUTE FUNCTION no_space()")
        await site.client.submit("clerk", "hello", run_id="run")
        await until_it_says(port, "the database's disk is full")
        await engine.worker.db.retry_while_down(engine.worker.db.set_clock)
        assert await readiness(port) == "the database's disk is full"

        await site.sql("DROP FUNCTION no_space CASCADE")
        await site.event("run.finished", run_id="run", status="completed")
        await until_it_says(port, "ready")

    assert await doctors_problems(postgres_url) == ""
    await site.sql(NO_SPACE.format(kind="event_trigger"))
    await site.sql("CREATE EVENT TRIGGER a ON ddl_command_start EXECUTE FUNCTION no_space()")
    assert "(the database's disk is full)" in await doctors_problems(postgres_url)


async def test_a_full_disk_is_named_on_sqlite(new_site, tmp_path, monkeypatch):
    site = await new_site(f"sqlite:///{tmp_path}/runkeel.db", None).prepare()
    port, limit = free_port(), SimpleNamespace(pages=1)  # SQLite raises it to the file's own size.

    def limit_the_file(connection, record, proxy):
        connection.execute(f"PRAGMA max_page_count = {limit.pages}")

    async with site.serving(http_port=port) as engine:
        event.listen(engine.worker.db.engine.sync_engine, "checkout", limit_the_file)
        await site.client.submit("clerk", "long " * 20_000, run_id="run")
        await until_it_says(port, "the database's disk is full")
        limit.pages = 2**30
        await site.event("run.finished", run_id="run")
        await until_it_says(port, "ready")

    assert await doctors_problems(site.database_url) == ""
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=0))
    assert "Its disk is full" in await doctors_problems(site.database_url)


@pytest.mark.parametrize(
    ("obstruction", "trouble"),
    [("PRAGMA query_only = ON", Trouble.READ_ONLY), ("PRAGMA busy_timeout = 0", Trouble.LOCKED)],
)
async def test_a_sqlite_file_that_cannot_be_written_says_why(tmp_path, obstruction, trouble):
    db = Database(f"sqlite:///{tmp_path}/a.db")
    async with db.read() as connection:
        other = sqlite3.connect(tmp_path / "a.db")
        other.execute("BEGIN IMMEDIATE")
        await connection.execute(text(obstruction))
        with pytest.raises(exc.OperationalError) as error:
            await connection.execute(text("CREATE TABLE a (b)"))
    other.close()
    await db.close()
    assert trouble_of(error.value) is trouble


async def test_a_poolers_refusals_are_told_apart(postgres):
    with PgBouncer(postgres) as pooler:
        url = pooler.through(postgres.url)
        assert "refuses the login" in await doctors_problems(url.replace("postgres@", "nobody@"))
        assert "take it out of the URL" in await doctors_problems(f"{url}?colour=red")


async def test_doctor_says_what_is_wrong_with_each_host_and_asks_for_a_synchronous_standby(role):
    closed = f"{HOST}:{free_port()}"
    url = role.url.replace("@", f"@{closed},")
    assert "No standby confirms commits" in await doctors_problems(url)
    role.alter("SET default_transaction_read_only = on")
    assert f"Of the hosts: {closed}: " in await doctors_problems(url)
