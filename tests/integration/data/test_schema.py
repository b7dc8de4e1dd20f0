"""Migrating, and refusing a database that cannot be served."""

import asyncio
import json

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Column, Integer, MetaData, Table, inspect

from runkeel import RunkeelError
from runkeel.store import schema, tables
from runkeel_migrations import HEAD, VERSION_TABLE
from tests.integration.data import agents

pytestmark = pytest.mark.blank_database


@pytest.fixture
def bare_site(database_url, nats, new_site):
    return new_site(database_url, nats.url)


async def test_two_migrations_at_once_and_a_third_change_the_database_once(bare_site):
    together = await asyncio.gather(bare_site.cli("migrate"), bare_site.cli("migrate"))
    assert [(done.returncode, done.stderr) for done in together] == [(0, "")] * 2
    assert sorted("already up to date" in done.stdout for done in together) == [False, True]
    assert not await schema.migrate(bare_site.db, bare_site.namespace)


async def test_one_process_can_migrate_several_databases_at_once(new_site, tmp_path):
    sites = [new_site(f"sqlite:///{tmp_path}/{number}.db", None) for number in range(3)]
    assert all(await asyncio.gather(*(schema.migrate(site.db, "shop") for site in sites)))


async def test_the_migrations_build_exactly_the_tables_that_the_code_uses(bare_site):
    def differences(connection):
        options = {"version_table": VERSION_TABLE, "compare_server_default": True}
        context = MigrationContext.configure(connection, opts=options)
        head = ScriptDirectory.from_config(schema.alembic_config(connection)).get_current_head()
        assert head == context.get_current_revision() == HEAD
        return compare_metadata(context, tables.metadata)

    # Alembic does not compare the conditions of partial indexes.
    indexes = "SELECT indexdef FROM pg_indexes WHERE tablename LIKE 'runkeel%' ORDER BY 1"
    if bare_site.db.is_local_file:
        indexes = "SELECT sql FROM sqlite_master WHERE type = 'index' AND sql > '' ORDER BY 1"
    await schema.migrate(bare_site.db, bare_site.namespace)
    migrated = await bare_site.sql(indexes)
    async with bare_site.db.transaction() as connection:
        assert await connection.run_sync(differences) == []
        await connection.run_sync(tables.metadata.drop_all)
        await connection.run_sync(tables.metadata.create_all)
    assert await bare_site.sql(indexes) == migrated


async def test_the_users_own_tables_and_alembic_history_are_left_alone(bare_site):
    site, theirs = bare_site, MetaData()
    Table("runs", theirs, Column("number", Integer))
    await site.sql("CREATE TABLE runs (number INTEGER)")
    await site.sql("CREATE TABLE alembic_version (version_num VARCHAR(32) PRIMARY KEY)")
    await site.sql("INSERT INTO alembic_version VALUES ('their-head')")
    await site.prepare()
    async with site.serving():
        assert (await site.run("hello")).output == "hello"

    def include_name(name, type_, parent_names):
        return not (type_ == "table" and name.startswith("runkeel_"))

    def their_view(connection):
        context = MigrationContext.configure(connection, opts={"include_name": include_name})
        names = [name for name in inspect(connection).get_table_names() if "runkeel_" not in name]
        return context.get_current_revision(), compare_metadata(context, theirs), sorted(names)

    async with site.db.read() as connection:
        seen = await connection.run_sync(their_view)
    assert seen == ("their-head", [], ["alembic_version", "runs"])


async def test_a_worker_on_an_unprepared_postgresql_says_what_to_run(postgres_url, nats, new_site):
    done = await new_site(postgres_url, nats.url).cli("worker", agents.__name__, http_port=0)
    assert done.returncode != 0
    assert "has no runkeel tables: run `runkeel migrate`" in done.stderr
    assert "Traceback" not in done.stderr


async def test_a_worker_prepares_a_new_sqlite_file_and_refuses_one_that_is_no_database(
    new_site, tmp_path
):
    async with new_site(f"sqlite:///{tmp_path}/new/runkeel.db", None).serving() as engine:
        await schema.verify(engine.worker.db, None)
    (tmp_path / "notes.db").write_text("not a database " * 100)
    with pytest.raises(RunkeelError, match=r"notes\.db: file is not a database"):
        async with new_site(f"sqlite:///{tmp_path}/notes.db", None).serving():
            pytest.fail("the worker started")


async def test_a_newer_schema_is_served_only_if_it_says_that_this_version_can(idle_site):
    site = idle_site
    await site.sql(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    await site.sql("ALTER TABLE runkeel_runs ADD COLUMN added_later TEXT")
    async with site.serving():
        assert (await site.run("hello")).output == "hello"
    assert not await schema.migrate(site.db, site.namespace)

    await site.sql("UPDATE runkeel_facts SET value = '9999' WHERE name = 'oldest_reader'")
    with pytest.raises(RunkeelError, match=r"has schema 9999, .* cannot serve: upgrade runkeel"):
        async with site.serving():
            pytest.fail("the worker started")


async def test_a_database_serves_one_namespace(idle_site):
    with pytest.raises(RunkeelError, match=f"serves the namespace '{idle_site.namespace}'"):
        async with idle_site.serving(namespace="another"):
            pytest.fail("the worker started")


async def test_open_runs_of_an_earlier_schema_get_their_deadlines_but_retries_do_not(bare_site):
    def build_earlier_schema(connection):
        command.upgrade(schema.alembic_config(connection), "0003")

    await bare_site.db.connector.prepare()
    async with bare_site.db.transaction(may_idle=60) as connection:
        await connection.run_sync(build_earlier_schema)
    request = {"run_id": "first", "input": "hello", "deadline": 4_000_000_000_000_000}
    pages = {
        "first": json.dumps([{"kind": "requested", "request": request}]),
        "retry": json.dumps([{"kind": "requested", "request": request}]),
        "damaged": '"deadline" {',
    }
    for row, (run_id, page) in enumerate(pages.items(), 1):
        await bare_site.sql(
            "INSERT INTO runkeel_runs (id, tenant, run_id, agent, request_hash, version, status, "
            f"created_at) VALUES ({row}, 't', '{run_id}', 'a', '', 1, 'queued', 1)"
        )
        await bare_site.sql(f"INSERT INTO runkeel_journal VALUES ({row}, 0, 0, '{page}')")

    await schema.migrate(bare_site.db, bare_site.namespace)

    deadlines = await bare_site.sql("SELECT deadline FROM runkeel_runs ORDER BY id")
    assert deadlines == [(request["deadline"],), (None,), (None,)]
