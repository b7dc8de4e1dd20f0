"""The documented backup and restore, and what going back in time does to effects."""

import asyncio
import contextlib
import shutil
import sqlite3
import subprocess

from runkeel import Agent
from tests.integration.data.agents import do
from tests.support.programs import find
from tests.support.workers import eventually


def back_up(site, file):
    """Copy the database to a file while its workers go on."""
    if site.db.is_local_file:
        with contextlib.closing(sqlite3.connect(site.db.url.database)) as connection:
            connection.execute("VACUUM INTO ?", [str(file)])
    else:
        dump = [find("pg_dump"), "--format=custom", "--table=runkeel_*", f"--file={file}"]
        subprocess.run([*dump, site.database_url], check=True)


def restore(site, file, postgres):
    """Make a new database from a backup, and return its URL."""
    if site.db.is_local_file:
        return f"sqlite:///{shutil.copy(file, file.with_name('restored.db'))}"
    url = postgres.create_database()
    site.callback(postgres.drop_database, url)
    options = ["--single-transaction", "--no-owner", f"--dbname={url}"]
    subprocess.run([find("pg_restore"), *options, file], check=True)
    return url


async def test_a_restore_goes_on_from_the_backup_and_knows_nothing_of_what_came_after(
    idle_site, new_site, postgres, tmp_path
):
    site = idle_site
    file = tmp_path / "backup"
    before = [do("charge", order="before")]
    after = [do("charge", order="after")]
    async with site.serving(lease_seconds=1):
        await site.run(before, run_id="before")
        await site.client.submit("clerk", [do("refund", order="1")], run_id="waiting")
        await site.client.submit("clerk", [do("hold")], run_id="busy")
        await site.client.submit("clerk", [do("refund", order="2")], run_id="done-since")
        asked = await site.event("approval.requested", run_id="waiting")
        await site.event("approval.requested", run_id="done-since")
        await eventually(lambda: "hold busy" in site.effects)
        await asyncio.to_thread(back_up, site, file)
        site.release()
        await site.run(after, run_id="after")

    restored = await new_site(restore(site, file, postgres), site.broker_url).prepare()
    async with restored.serving(Agent(name="idle", model="none")):
        await restored.client.cancel("done-since")
        await eventually(lambda: restored.sql("SELECT 1 FROM runkeel_runs WHERE cancelled"))
    assert not restored.model.requests
    async with restored.serving():
        await restored.event("run.finished", run_id="done-since", status="cancelled")
        assert (await restored.run(before, run_id="before")).status == "completed"
        await restored.event("outcome.unknown", run_id="busy")
        await restored.client.approve("waiting", asked["approval_id"], by="finance")
        await restored.event("run.finished", run_id="waiting", status="completed")
        await restored.run(after, run_id="after")
    assert site.effects == [
        "charge before",
        "hold busy",
        "charge after",
        "refund 1",
        "charge after",
    ]
