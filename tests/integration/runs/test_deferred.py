"""A deferred call gets its result from a `complete`, however late and often that comes."""

from datetime import UTC, datetime

import pytest
from sqlalchemy import text

from runkeel import Approval, Deferred, Limits, Rejected, RunkeelError
from runkeel.messages.reading import validate
from runkeel.reports.story import read_story
from runkeel.testing import Call
from tests.support.agents import agent, echo, events_named, paying, tool_results
from tests.support.databases import database_of
from tests.support.jobs import (
    HOUR,
    NO_SUCH_KEY,
    Service,
    by_month,
    export_once,
    rejections,
)
from tests.support.replaying import replayed_difference


async def test_a_completion_gives_the_result_the_state_and_the_key(start):
    service = Service()
    exporter = service.agent(key=by_month)
    harness = await start(exporter, export_once)
    run, other = await harness.run("go"), await harness.run("go")
    assert (run.status, run.state["started"], other.status) == ("waiting", 1, "waiting")
    [deferred] = run.deferred
    assert (deferred.tool, [deferred.idempotency_key]) == ("export", service.jobs)

    run = await harness.complete(run, {"file": "may.csv"})
    assert (run.status, run.effects[0].outcome, run.deferred) == ("completed", "done", [])
    assert run.state == {"started": 1, "files": ['{"file": "may.csv"}']}
    assert (await harness.get(other)).effects[0].outcome == "reused"
    assert len(service.jobs) == 1
    assert await replayed_difference(harness, run, exporter) is None


async def test_an_error_means_that_nothing_happened(start_on_sqlite):
    service = Service()
    harness = await start_on_sqlite(service.agent(key=by_month), export_once)
    run = await harness.complete(await harness.run("go"), error="no such month")
    assert (run.effects[0].outcome, run.state["files"]) == ("failed", [])
    assert tool_results(harness) == ["Error: no such month"]
    await harness.run("go")
    assert len(set(service.jobs)) == 2


async def test_a_repeat_is_harmless_and_other_content_is_refused(start_on_sqlite):
    harness = await start_on_sqlite(Service().agent(), export_once)
    run = await harness.complete(await harness.run("go"), "a")
    await harness.client.complete(harness.events[0].data["idempotency_key"], "a", by="b", wait=5)
    with pytest.raises(Rejected, match="completed with other content") as refusal:
        await harness.complete(run, "b")
    assert (refusal.value.code, rejections(harness)) == ("too_late", ["too_late"])


@pytest.mark.parametrize("effect", ["write", "idempotent", "transactional"])
async def test_after_a_time_out_the_outcome_is_unknown_until_it_comes(start_on_sqlite, effect):
    service = Service()
    exporter = service.agent(effect=effect, limits=Limits(max_seconds=600))
    harness = await start_on_sqlite(exporter, export_once)
    run = await harness.run("go")
    await harness.advance(HOUR)
    run = await harness.get(run)
    assert (run.deferred, run.unknowns[0].reason) == ([], "its result did not come in time")
    run = await harness.complete(run, "late")
    assert (run.status, run.state["files"], len(service.jobs)) == ("completed", ["late"], 1)
    assert events_named(harness, "outcome.resolved")[0]["verdict"] == "done"
    assert await replayed_difference(harness, run, exporter) is None


async def test_a_read_that_times_out_fails_and_its_completion_is_too_late(start_on_sqlite):
    exporter = Service().agent(effect="read")
    harness = await start_on_sqlite(exporter, export_once)
    run = await harness.run("go")
    await harness.advance(HOUR)
    assert tool_results(harness) == ["Error: its result did not come in time."]
    with pytest.raises(Rejected, match="no longer waits"):
        await harness.complete(run, "late")
    assert await replayed_difference(harness, run, exporter) is None


async def test_a_completion_after_a_cancel_reaches_the_key_and_the_session(start):
    service = Service()
    harness = await start(service.agent(key=by_month), export_once)
    run = await harness.cancel(await harness.run("go", session_id="s"))
    assert (run.effects[0].outcome, len(run.unknowns)) == ("unknown", 1)
    assert (await harness.complete(run, "late")).unknowns == []
    await harness.complete(run, "late")
    assert (await harness.run("hi", session_id="s")).state["files"] == ["late"]
    assert ((await harness.run("go")).effects[0].outcome, len(service.jobs)) == ("reused", 1)


@pytest.mark.slow
async def test_a_run_that_passed_its_deadline_is_retried_with_the_late_result(start_on_sqlite):
    service = Service()
    harness = await start_on_sqlite(service.agent(), [Call("export"), "ok"])
    run = await harness.run("go", deadline=datetime.now(UTC) + HOUR / 2)
    await harness.advance(HOUR / 2)
    assert (await harness.complete(run, "late")).error.code == "deadline"
    retried = await harness.get(await harness.client.retry(run.run_id))
    assert (retried.effects[0].outcome, retried.state["files"]) == ("done", ["late"])


async def test_what_a_person_has_resolved_stands_and_is_for_the_approvers(start_on_sqlite):
    gate = Approval(approvers=["ann"])
    harness = await start_on_sqlite(Service().agent(approval=gate), export_once)
    run = await harness.approve(await harness.run("go"), by="ann")
    await harness.advance(HOUR)
    run = await harness.get(run)
    assert run.unknowns[0].approvers == ["ann"]
    await harness.resolve(run, "failed", by="ann")
    with pytest.raises(Rejected, match="no longer waits"):
        await harness.complete(run, "late")


@pytest.mark.slow
async def test_a_worker_without_the_agent_leaves_on_done_to_the_next_turn(start_on_sqlite):
    exporter = Service().agent()
    harness = await start_on_sqlite(exporter, export_once)
    run = await harness.run("go", session_id="s")
    await harness.restart(agent(echo, name="other"))
    await harness.complete(run, "file")
    assert (await harness.cancel(run)).unknowns == []
    await harness.restart(exporter)
    assert (await harness.run("hi", session_id="s")).state["files"] == ["file"]


async def test_of_two_completions_that_wait_for_a_worker_the_first_counts(start_on_sqlite):
    exporter = Service().agent()
    harness = await start_on_sqlite(exporter, export_once)
    run = await harness.run("go")
    await harness.restart(agent(echo, name="other"))
    for result in ("first", "first", "second"):
        await harness.complete(run, result)
    await harness.restart(exporter)
    assert (await harness.get(run)).state["files"] == ["first"]
    assert rejections(harness) == ["too_late"]


async def test_reconcile_can_say_that_the_job_is_still_running(start_on_sqlite):
    async def loses_its_answer(ctx):
        raise ConnectionResetError

    exporter = Service(loses_its_answer).agent(reconcile=lambda ctx, args: Deferred(timeout=HOUR))
    harness = await start_on_sqlite(exporter, export_once)
    run = await harness.run("go")
    await harness.advance(HOUR)
    run = await harness.complete(await harness.get(run), "file")
    assert (run.state["files"], events_named(harness, "outcome.unknown")) == (["file"], [])
    assert await replayed_difference(harness, run, exporter) is None


@pytest.mark.slow
async def test_a_completion_after_an_erasure_settles_the_key_and_keeps_nothing(start_on_sqlite):
    service = Service()
    harness = await start_on_sqlite(service.agent(key=by_month), export_once)
    run = await harness.run("go")
    await harness.client.erase(run_id=run.run_id, wait=20)
    await harness.client.complete(service.jobs[0], "12 Elm Street", by="exporter", wait=20)
    await harness.run("go")
    assert tool_results(harness) == ["This was already done. Its result is no longer kept."]


@pytest.mark.slow
async def test_a_transaction_commits_with_its_deferral(start):
    async def queue_a_job(ctx):
        await ctx.connection.execute(text("CREATE TABLE jobs (id TEXT)"))
        await ctx.connection.execute(
            text("INSERT INTO jobs VALUES (:k)"), {"k": ctx.idempotency_key}
        )

    harness = await start(Service(queue_a_job).agent(effect="transactional"), export_once)
    run = await harness.run("go", session_id="s")
    async with database_of(harness).read() as connection:
        key = await connection.scalar(text("SELECT id FROM jobs"))
    run = await harness.complete(run, "file", idempotency_key=key)
    assert run.state == {"started": 1, "files": ["file"]}


@pytest.mark.slow
async def test_a_childs_call_is_announced_under_the_root_run(start_on_sqlite):
    def script(conversation):
        if conversation.input == "delegate" and not conversation.results:
            return Call("exporter", task="go")
        return export_once(conversation)

    harness = await start_on_sqlite(agent(Service().agent(name="exporter")), script)
    run = await harness.run("delegate")
    assert run.deferred[0].child_run_id
    run = await harness.complete(run, "file")
    assert (run.status, run.effects[0].outcome) == ("completed", "done")


async def test_reads_are_deferred_side_by_side_and_a_later_write_waits(start_on_sqlite):
    paid = []
    calls = [Call("export", month="May"), Call("export", month="June"), Call("pay", cents=1)]
    exporter = Service().agent(paying(paid), effect="read", max_result_chars=4)
    harness = await start_on_sqlite(exporter, [calls, "ok"])
    run = await harness.run("go")
    run = await harness.complete(run, "june", idempotency_key=run.deferred[1].idempotency_key)
    assert paid == []
    await harness.complete(run, "may, in full")
    cut = "may,\n[Cut: 8 of 12 characters are left out.]"
    assert tool_results(harness) == [cut, "june", "paid 1"]


@pytest.mark.slow
async def test_a_deploy_that_changes_the_tool_leaves_the_call_waiting(start_on_sqlite):
    service = Service()
    harness = await start_on_sqlite(service.agent(), export_once)
    run = await harness.run("go")
    await harness.restart(service.agent(effect="idempotent", approval=True))
    run = await harness.complete(run, "file")
    assert (run.state["files"], len(service.jobs)) == (["file"], 1)


@pytest.mark.slow
async def test_a_dry_run_does_not_wait_for_a_simulated_job(start_on_sqlite):
    exporter = Service().agent(simulate=lambda ctx, args: Deferred())
    run = await (await start_on_sqlite(exporter, export_once)).run("go", dry_run=True)
    assert (run.status, run.effects[0].outcome) == ("completed", "simulated")


@pytest.mark.slow
async def test_the_story_gives_the_key_and_lists_no_wait_for_a_person(start_on_sqlite):
    service = Service()
    harness = await start_on_sqlite(service.agent(), export_once)
    run = await harness.run("go")
    async with database_of(harness).read() as connection:
        story = await read_story(connection, run.tenant, run.run_id)
    assert (story.waiting_on, story.waits) == ("deferred", [])
    assert story.timeline[-1].text == f"idempotency key {service.jobs[0]}"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"idempotency_key": "job-7", "result": 1}, "must be a call's ctx.idempotency_key"),
        ({"idempotency_key": NO_SUCH_KEY}, "exactly one of result and error"),
        ({"idempotency_key": NO_SUCH_KEY, "result": 0, "error": "x"}, "exactly one of"),
    ],
)
def test_a_bad_command_is_refused_with_its_cause(fields, cause):
    with pytest.raises(Rejected, match=cause):
        validate("complete", fields)


def test_a_bad_time_out_is_refused_with_its_cause():
    with pytest.raises(RunkeelError, match=r"Deferred\.timeout must be above 0"):
        Deferred(timeout=0)
