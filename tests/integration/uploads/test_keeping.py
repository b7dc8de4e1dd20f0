"""An upload is kept for as long as a run may need it, and no longer."""

import asyncio
from datetime import timedelta

import pytest

from runkeel import Rejected
from runkeel.core.times import SECOND
from runkeel.engine.worker import retention, upload_purger
from runkeel.engine.worker.upload_purger import UploadPurger
from runkeel.store import uploads
from runkeel.testing import Call, Harness, Reply, ScriptedModel
from tests.integration.uploads.support import assessor, image, photo, shown, stored_urls
from tests.support.databases import database_of
from tests.support.workers import PATIENCE, eventually

PHOTO = photo()
HOUR = timedelta(hours=1)


def seeing():
    return ScriptedModel(lambda conversation: "seen")


async def test_it_is_erased_with_the_last_of_its_runs_by_any_kind_of_erasure(database_url):
    model = seeing()
    async with Harness(assessor(), model, database_url=database_url) as harness:
        url = await harness.upload(PHOTO, filename="a.png")
        targets = [{"run_id": "r"}, {"session_id": "s"}, {"data_subject": "ann"}]
        for target in targets:
            await harness.run("Look", attachments=[image(url)], **target)
        await harness.upload(PHOTO, filename="unused.png", data_subject="ann")
        others = {
            await harness.upload(PHOTO, filename="unused.png", data_subject="bob"),
            await harness.upload(PHOTO, filename="unused.png", data_subject="ann", tenant="other"),
        }

        counts = [await harness.client.erase(**target, wait=PATIENCE) for target in targets]

        assert [each["files"] for each in counts] == [0, 0, 2]
        assert await stored_urls(database_of(harness)) == others
        with pytest.raises(Rejected, match="no such upload"):
            await harness.run("Look", attachments=[image(url)])


async def test_a_turn_that_is_executing_goes_on_without_the_upload_of_a_purged_turn():
    async def script(conversation):
        if conversation.input == "first" or conversation.results:
            return "seen"
        assert await retention.purge(database_of(harness), 3600) == 1
        return Call("look_up")

    model = ScriptedModel(script)
    async with Harness(assessor(), model) as harness:
        url = await harness.upload(PHOTO, filename="a.png")
        await harness.run("first", session_id="s", attachments=[image(url)])
        await harness.advance(26 * HOUR)
        assert (await harness.run("second", session_id="s")).output == "seen"
        assert not await stored_urls(database_of(harness))

    assert [shown(request) for request in model.requests] == [[PHOTO], [PHOTO], []]
    assert model.requests[-1].messages[0]["content"].endswith("is no longer available.]")


async def test_a_retry_keeps_the_upload_when_the_failed_run_is_purged():
    replies = iter([Reply(status=503), Call("pay"), "paid"])
    model = ScriptedModel(lambda conversation: next(replies))
    async with Harness(assessor(), model) as harness:
        url = await harness.upload(PHOTO, filename="a.png")
        failed = await harness.run("Look", attachments=[image(url)])
        await harness.advance(26 * HOUR)
        retry = await harness.get(await harness.client.retry(failed.run_id))
        assert await retention.purge(database_of(harness), 3600) == 1
        assert (await harness.approve(retry)).output == "paid"
    assert shown(model.requests[-1]) == [PHOTO]


async def test_it_lasts_a_day_from_its_latest_upload_whatever_the_retention():
    async with Harness(assessor(), seeing()) as harness:
        used, unused, repeated = [
            await harness.upload(PHOTO, filename=f"{name}.png") for name in "abc"
        ]
        await harness.run("Look", attachments=[image(used)])
        await harness.advance(24 * HOUR)
        assert await retention.purge(database_of(harness), 3600) == 1
        assert await stored_urls(database_of(harness)) == {used, unused, repeated}

        await harness.upload(PHOTO, filename="c.png")
        await harness.advance(2 * HOUR)
        assert await stored_urls(database_of(harness)) == {repeated}


async def test_a_worker_purges_only_after_an_hour_of_taking_commands():
    async with Harness(assessor(), seeing()) as harness:
        db, takes_commands = database_of(harness), True
        purger = UploadPurger(db, lambda: takes_commands)

        async def work_for(minutes):
            for _ in range(2 * minutes):
                db.clock.advance(30 * SECOND)
                await purger.look()

        url = await harness.upload(PHOTO, filename="a.png")
        db.clock.advance(30 * 3600 * SECOND)  # The worker is paused.
        await work_for(minutes=50)
        takes_commands = False  # Its broker is away.
        await work_for(minutes=70)
        takes_commands = True
        await work_for(minutes=59)
        assert await stored_urls(db) == {url}
        await work_for(minutes=2)
        assert not await stored_urls(db)


async def test_neither_a_purge_nor_an_erasure_takes_it_from_a_run_that_is_being_accepted(
    postgres_url, monkeypatch
):
    has_locked, may_commit, use = asyncio.Event(), asyncio.Event(), uploads.use

    async def use_slowly(*arguments):
        has_locked.set()
        await may_commit.wait()
        await use(*arguments)

    async def erase_first_run():
        async with database_of(harness).transaction() as connection:
            return await uploads.release(connection, [1], even_if_recent=True)

    async def waits_for_a_lock():
        async with database_of(harness).read() as connection:
            return (
                await connection.exec_driver_sql("SELECT 1 FROM pg_locks WHERE NOT granted")
            ).all()

    model = seeing()
    async with Harness(assessor(), model, database_url=postgres_url) as harness:
        used, unused = [image(await harness.upload(PHOTO, filename=f"{n}.png")) for n in "ab"]
        await harness.run("Look", attachments=[used])
        async with database_of(harness).write() as connection:
            await connection.exec_driver_sql("UPDATE runkeel_uploads SET recent_since = 0")
        monkeypatch.setattr(uploads, "use", use_slowly)

        second = asyncio.create_task(harness.run("Look", attachments=[used, unused]))
        await has_locked.wait()
        assert not await upload_purger.purge(database_of(harness))
        erasing = asyncio.create_task(erase_first_run())
        await eventually(waits_for_a_lock)
        may_commit.set()

        assert (await erasing, (await second).output) == (0, "seen")
        assert await upload_purger.purge(database_of(harness))
        assert await stored_urls(database_of(harness)) == {used["url"], unused["url"]}
    assert shown(model.requests[-1]) == [PHOTO, PHOTO]
