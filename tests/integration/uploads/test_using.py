"""An upload reaches the model in every step, and only for those whose it is."""

import asyncio
import base64

import pytest
from sqlalchemy import event

from runkeel import Model, Rejected
from runkeel.client import uploads as client_uploads
from runkeel.core import uploads as core_uploads
from runkeel.core.uploads import MAX_UPLOAD_BYTES
from runkeel.definitions.deployment import Deployment
from runkeel.engine.worker import upload_contents
from runkeel.evaluation.cases import Case
from runkeel.evaluation.running import EvalOptions, evaluate
from runkeel.evaluation.stored import as_case, read_run
from runkeel.store import runs
from runkeel.testing import Call, Harness, Reply, ScriptedModel
from tests.integration.uploads.support import assessor, image, photo, shown, stored_urls
from tests.support.databases import database_of
from tests.support.replaying import replayed_difference
from tests.support.workers import eventually

PHOTO = photo()


@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_the_model_gets_what_it_would_have_got_inline_at_the_same_reservation(api):
    model = ScriptedModel(["seen"])
    encoded = base64.b64encode(PHOTO).decode()
    async with Harness(assessor(api=api, attachment_tokens=900), model) as harness:
        uploaded = [
            image(await harness.upload(PHOTO, filename="IMG_1.JPG")),
            {"type": "file", "url": await harness.upload(PHOTO, filename="Bill é.pdf")},
        ]
        inline = [
            image(f"data:image/jpeg;base64,{encoded}"),
            {
                "type": "file",
                "url": f"data:application/pdf;base64,{encoded}",
                "filename": "Bill é.pdf",
            },
        ]
        for attachments in (uploaded, inline):
            await harness.run("Look", attachments=attachments, limits={"max_tokens": 4000})

    by_upload, by_value = model.requests
    assert by_upload.output_cap < 4000 - 2 * 900
    assert by_upload.body == by_value.body


async def test_under_a_cap_an_upload_needs_a_bound_and_a_replay_agrees():
    agent, model = assessor(), ScriptedModel(["seen"])
    async with Harness(agent, model) as harness:
        attachments = [image(await harness.upload(PHOTO, filename="a.png"))]
        run = await harness.run("Look", attachments=attachments, limits={"max_cost_usd": "1"})
        assert (run.error.code, model.requests) == ("unbounded", [])
        assert await replayed_difference(harness, run, agent) is None


async def test_it_outlives_a_restart_a_fallback_a_retry_and_its_turn_and_is_read_once_a_worker():
    is_down = False

    def script(conversation):
        if is_down or conversation.body["model"] == "scripted":
            return Reply(status=503)
        return "done" if conversation.step else Call("pay")

    model, reads = ScriptedModel(script), []
    spare = Model("spare", api="responses", retries=0)
    async with Harness(assessor(fallbacks=[spare]), model) as harness:

        @event.listens_for(database_of(harness).engine.sync_engine, "before_cursor_execute")
        def count_reads(connection, cursor, statement, *_):
            reads.extend([statement] * ("runkeel_uploads.content" in statement))

        attachments = [image(await harness.upload(PHOTO, filename="a.png"))]
        run = await harness.run("Look", attachments=attachments, session_id="s")
        await harness.restart()
        is_down = True
        assert (await harness.approve(run)).status == "failed"
        is_down = False
        assert (await harness.get(await harness.client.retry(run.run_id))).output == "done"
        assert (await harness.run("Again", session_id="s", dry_run=True)).output == "done"

    assert len(model.requests) > 5
    assert all(shown(request) == [PHOTO] for request in model.requests)
    assert len(reads) == 2


async def test_a_missing_upload_and_anothers_get_the_same_answer():
    async with Harness(assessor(), ScriptedModel(["seen"])) as harness:
        shared = await harness.upload(PHOTO, filename="a.png")
        owned = await harness.upload(PHOTO, filename="a.png", requested_by="ann")
        answers = set()
        for url, options in [
            (f"upload:{'0' * 32}", {}),
            (shared, {"tenant": "another"}),
            (owned, {}),
            (owned, {"requested_by": "bob"}),
            (owned, {"requested_by": "ann", "tenant": "another"}),
        ]:
            with pytest.raises(Rejected) as refusal:
                await harness.run("Look", run_id="r", attachments=[image(url)], **options)
            answers.add((refusal.value.code, refusal.value.message))
        assert answers == {("unknown_upload", "attachments.0.url: there is no such upload")}

        both = [image(shared), image(owned), image(owned)]
        run = await harness.run("Look", run_id="r", attachments=both, requested_by="ann")
        assert run.output == "seen"


async def test_what_cannot_be_uploaded_or_attached_is_refused_with_its_cause(monkeypatch):
    monkeypatch.setattr(client_uploads, "MAX_UNUSED_BYTES", 1500)
    async with Harness(assessor(), ScriptedModel(["seen"])) as harness:
        for data, options, cause in [
            (b"", {"filename": "a.png"}, "is empty"),
            ("text", {"filename": "a.txt"}, "must be bytes"),
            (bytes(MAX_UPLOAD_BYTES + 1), {"filename": "a.png"}, "over 20 MiB"),
            (PHOTO, {}, "known extension"),
            (PHOTO, {"filename": "a.csv.gz"}, "known extension"),
            (PHOTO, {"media_type": 'image/png,"'}, "media_type"),
            (PHOTO, {"filename": "a" * 300}, "filename"),
            (PHOTO, {"filename": "a.png", "tenant": ""}, "tenant"),
        ]:
            with pytest.raises(Rejected, match=cause):
                await harness.upload(data, **options)
        assert not await stored_urls(database_of(harness))

        bill = await harness.upload(PHOTO, filename="a.pdf", requested_by="ann")
        with pytest.raises(Rejected, match="application/pdf, so it is a 'file'"):
            await harness.run("Look", attachments=[image(bill)], requested_by="ann")
        large = await harness.upload(bytes(MAX_UPLOAD_BYTES // 19), filename="a.png")
        with pytest.raises(Rejected, match="in all; the limit is"):
            await harness.run("Look", attachments=[image(large)] * 20)

        assert await harness.upload(PHOTO, filename="a.pdf", requested_by="ann") == bill
        with pytest.raises(Rejected, match="that no run has used"):
            await harness.upload(PHOTO, filename="b.pdf", requested_by="ann")
        await harness.run("Look", attachments=[{"type": "file", "url": bill}], requested_by="ann")
        await harness.upload(PHOTO, filename="b.pdf", requested_by="ann")


async def test_names_and_types_are_taken_as_systems_and_browsers_give_them():
    model = ScriptedModel(["seen"])
    async with Harness(assessor(), model) as harness:
        urls = [
            await harness.upload(PHOTO, filename="At 9.41\u202fAM #2?.PDF"),
            await harness.upload(PHOTO, filename="a.pdf", media_type="application/octet-stream"),
            await harness.upload(PHOTO, media_type="Text/Plain; charset=UTF-8"),
        ]
        await harness.run("Look", attachments=[{"type": "file", "url": url} for url in urls])

    files = [part["file"] for part in model.requests[0].messages[-1]["content"][1:]]
    assert [(file["filename"], file["file_data"].partition(";")[0]) for file in files] == [
        ("At 9.41 AM #2?.PDF", "data:application/pdf"),
        ("a.pdf", "data:application/pdf"),
        ("file.txt", "data:text/plain"),
    ]


async def test_a_session_sends_only_as_many_of_its_latest_uploads_as_fit(monkeypatch):
    monkeypatch.setattr(core_uploads, "MAX_UPLOAD_BYTES", 2500)
    model = ScriptedModel(lambda conversation: "seen")
    async with Harness(assessor(), model) as harness:
        for seed in (1, 2, 1):
            url = await harness.upload(photo(seed=seed), filename="a.png")
            await harness.run("Look", attachments=[image(url)], session_id="s")

    assert shown(model.requests[-1]) == [photo(seed=2), photo(seed=1)]
    assert model.requests[-1].messages[0]["content"].endswith("is no longer available.]")


async def test_calls_take_turns_for_memory_and_one_that_waits_can_be_cancelled(monkeypatch):
    monkeypatch.setattr(upload_contents, "IN_FLIGHT_BYTES", 2500)
    answer = asyncio.Event()

    async def script(conversation):
        if shown(conversation):
            await answer.wait()
        return "seen"

    model = ScriptedModel(script)
    async with Harness(assessor(), model) as harness:
        client, attachments = harness.client, [image(await harness.upload(PHOTO, filename="a.png"))]
        for run_id in "ab":
            await client.submit("assessor", run_id, run_id=run_id, attachments=attachments)
        await eventually(lambda: len(model.requests) == 2)
        for run_id in "cde":
            await client.submit("assessor", run_id, run_id=run_id, attachments=attachments)
        assert (await client.run("assessor", "no upload")).output == "seen"
        await client.cancel("c")
        assert (await client.result("c")).status == "cancelled"
        assert len(model.requests) == 3

        answer.set()
        assert [(await harness.get(run_id)).output for run_id in "abde"] == ["seen"] * 4


async def test_a_case_that_is_exported_from_a_run_has_the_content_though_no_command_could():
    large, agent = photo(size=3_500_000), assessor()
    async with Harness(agent, ScriptedModel(["seen"])) as harness:
        url = await harness.upload(large, filename="a.png", tenant="acme")
        await harness.run("Look", run_id="r", attachments=[image(url)], tenant="acme")
        async with database_of(harness).read() as connection:
            stored = await read_run(connection, await runs.find(connection, "acme", "r"))

    seen = []
    options = EvalOptions(script=lambda conversation: seen.extend(shown(conversation)) or "seen")
    case = Case.model_validate(as_case(stored))
    assert (await evaluate("module", Deployment([agent]), [case], options)).passed
    assert seen == [large]
