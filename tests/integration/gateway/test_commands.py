"""Sending commands through the gateway: what each role may send, and what the login decides."""

import asyncio

import pytest

from runkeel import Rejected
from runkeel.messages.catalog import COMMAND_MODELS, RunCommand
from tests.integration.gateway.rig import JSON, error_of, expect, run_path
from tests.support.workers import PATIENCE, eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")

NOT_ALLOWED = (403, "not_allowed")


async def test_a_service_gets_the_whole_result_and_a_repeat_starts_nothing(log_in, shops):
    backend = log_in("backend")
    fields = {"run_id": "order/7", "context": {"customer": "any"}, "metadata": {"ticket": 7}}
    result = await backend.run("whoami", **fields)
    assert (result["tenant"], result["output"]) == (shops.tenant, "any")
    assert (result["metadata"], result["usage"]["steps"]) == ({"ticket": 7}, 2)
    assert (await backend.run("whoami", **fields))["usage"] == result["usage"]
    assert error_of(await backend.post_run("other", run_id="order/7")) == (409, "run_id_conflict")


async def test_the_login_gives_an_end_users_run_its_context_and_its_owner(log_in, fleet, shops):
    alice = log_in("alice")
    result = await alice.run("whoami", run_id="mine")
    assert result["output"] == "customer alice"
    assert await alice.run("whoami", run_id="mine") == result
    assert (await log_in("auditor").read_run("mine"))["requested_by"] == "alice"

    erased = expect(200, await log_in("lead").command("erase", data_subject="alice"))
    assert erased["data"]["counts"]["runs"] == 1
    assert (await fleet.client.get("mine", tenant=shops.tenant)).requested_by is None


async def test_a_run_that_does_not_end_in_time_is_a_202(log_in):
    alice = log_in("alice")
    await alice.start("refund", run_id="slow")
    assert expect(202, await alice.post_run("refund", run_id="slow", wait=0.2))["run_id"] == "slow"
    assert not expect(202, await alice.post_run(wait=0))["confirmed"]


@pytest.mark.parametrize("run_id", ["a/b", "a/events", "/", "50%", "a%2Fb", "x#y+z=@:'!$,|~"])
async def test_an_id_with_odd_characters_is_kept_as_it_is(log_in, run_id):
    alice = log_in("alice")
    session_id = f"{run_id} ?é"
    await alice.run(run_id=run_id, session_id=session_id)
    assert (await alice.read_run(run_id))["run_id"] == run_id
    session = await alice.get(run_path(session_id).replace("runs", "sessions"))
    assert [turn["run_id"] for turn in expect(200, session)["turns"]] == [run_id]
    assert (await alice.all_events(run_id))[-1].body["subject"] == run_id


async def test_text_that_is_not_valid_unicode_comes_back_as_it_went(log_in):
    alice = log_in("alice")
    body = rb'{"agent": "shop", "run_id": "odd", "input": {"\ud800": "\u0000\n\ndata: \udfff"}}'
    expect(202, await alice.post("/v1/runs", content=body, headers=JSON))
    assert (await alice.all_events("odd"))[-1].name == "run.finished"
    assert (await alice.read_run("odd"))["input"] == {"\ud800": "\0\n\ndata: \udfff"}


async def test_an_end_user_can_give_no_field_that_the_server_would_trust(log_in):
    alice = log_in("alice")
    theirs = {"tenant", "run_id", "agent", "input", "session_id", "on_busy", "attachments"}
    for field in RunCommand.model_fields.keys() - theirs - {"stream", "progress"}:
        assert error_of(await alice.post_run(**{field: "x"})) == NOT_ALLOWED, field
    for field in ("history", "messages", "state", "tools", "instructions"):
        assert error_of(await alice.post_run(**{field: []})) == (422, "invalid_command"), field
    address = [{"type": "image", "url": "http://127.0.0.1/photo.png"}]
    assert error_of(await alice.post_run(attachments=address)) == NOT_ALLOWED
    assert expect(200, await alice.get("/v1/runs"))["items"] == []


async def test_a_command_inside_a_cloudevent_is_not_unwrapped(log_in, shops):
    inner = {"tenant": shops.other_tenant, "run_id": "x", "agent": "shop", "input": "hello"}
    for name in ("alice", "backend"):
        refused = await log_in(name).post_run(specversion="1.0", data=inner)
        assert error_of(refused) == (422, "invalid_command")


async def test_an_end_user_learns_of_no_agent_that_is_not_open_to_them(log_in):
    alice = log_in("alice")
    assert error_of(await alice.post_run(agent="clerk")) == NOT_ALLOWED
    absent = await alice.post_run(agent="absent")
    assert error_of(absent) == (404, "unknown_agent")
    assert "clerk" not in absent.text


@pytest.mark.parametrize(
    ("name", "allowed"),
    [
        ("alice", {"run", "cancel", "answer"}),
        ("backend", {"run", "cancel", "retry", "answer", "complete"}),
        ("auditor", set()),
        ("lead", set(COMMAND_MODELS) - {"run"}),
    ],
)
async def test_each_role_sends_only_its_own_commands(log_in, name, allowed):
    user = log_in(name)
    for command in COMMAND_MODELS:
        path = "/v1/runs" if command == "run" else f"/v1/commands/{command}"
        expected = (422, "invalid_command") if command in allowed else NOT_ALLOWED
        assert error_of(await user.post(path, json={})) == expected, command
    assert error_of(await user.command("run")) == (404, "unknown_command")


async def test_only_an_approver_decides_and_only_in_their_own_name(log_in):
    alice, lead = log_in("alice"), log_in("lead")
    run_id = await alice.start("refund")
    wait = await alice.open_wait(run_id)
    yes = {"run_id": run_id, "approval_id": wait["id"], "verdict": "approve"}
    for name in ("alice", "backend", "auditor"):
        assert error_of(await log_in(name).command("decide", **yes)) == NOT_ALLOWED
    as_an_answer = await alice.command("answer", run_id=run_id, question_id=wait["id"], answer="y")
    assert error_of(as_an_answer) == (422, "invalid_command")
    assert error_of(await lead.command("decide", **yes, by="another")) == NOT_ALLOWED

    assert expect(200, await lead.command("decide", **yes))["confirmed"]
    [decided] = [each for each in await lead.all_events(run_id) if each.name == "approval.decided"]
    assert decided.body["data"]["by"] == "lead"
    assert error_of(await lead.command("decide", **yes | {"verdict": "reject"})) == (
        409,
        "too_late",
    )


async def test_an_end_user_answers_and_cancels_their_own_runs(log_in):
    alice = log_in("alice")
    asking, waiting = await alice.start("ask which size?"), await alice.start("refund")
    question = await alice.open_wait(asking)
    assert question["question"] == "ask which size?"
    expect(200, await alice.command("answer", run_id=asking, question_id=question["id"], answer=42))
    assert (await alice.all_events(asking))[-1].body["data"]["output"] == "42"
    assert expect(200, await alice.command("cancel", run_id=waiting))["data"] == {}
    assert (await alice.read_run(waiting))["status"] == "cancelled"


async def test_an_end_user_who_answers_too_late_is_not_told_who_was_first(log_in):
    alice, backend = log_in("alice"), log_in("backend")
    run_id = await alice.start("ask which size?")
    question = {"run_id": run_id, "question_id": (await alice.open_wait(run_id))["id"]}
    expect(200, await log_in("lead").command("answer", **question, answer=42))
    hers, theirs = [await user.command("answer", **question, answer=7) for user in (alice, backend)]
    assert error_of(hers) == error_of(theirs) == (409, "too_late")
    assert "by lead" in theirs.text and "by lead" not in hers.text


async def test_an_end_user_cannot_cancel_a_run_that_is_yet_to_come(log_in):
    assert error_of(await log_in("bob").command("cancel", run_id="next")) == (404, "unknown_run")
    assert (await log_in("alice").run(run_id="next"))["status"] == "completed"


async def test_a_service_completes_a_deferred_call_and_retries_a_run_for_its_owner(log_in):
    backend, alice = log_in("backend"), log_in("alice")
    async with backend.events(await alice.start("ship")) as events:
        key = (await anext(events)).body["data"]["idempotency_key"]
        expect(200, await backend.command("complete", idempotency_key=key, result="sent"))
        assert [each async for each in events][-1].body["data"]["status"] == "completed"

    failed = (await alice.run("fail"))["run_id"]
    retried = expect(200, await backend.command("retry", run_id=failed))["run_id"]
    assert (await alice.read_run(retried))["retry_of"] == failed


async def test_a_service_retries_only_the_agents_that_are_open_to_it(log_in, shops):
    backend = log_in("backend")
    failed = (await backend.run("fail"))["run_id"]
    for agent, status in (("clerk", 403), ("shop", 200)):
        shops.users["backend"]["agents"] = [agent]
        shops.save_users()
        expect(status, await backend.command("retry", run_id=failed))


async def test_of_two_users_who_race_for_a_new_session_only_one_gets_in(log_in):
    users = {name: log_in(name) for name in ("alice", "bob")}
    for session_id in map(str, range(5)):
        sendings = (
            user.post_run(f"I am {name}", session_id=session_id, wait=PATIENCE)
            for name, user in users.items()
        )
        responses = dict(zip(users, await asyncio.gather(*sendings), strict=True))
        winner, loser = sorted(users, key=lambda name: responses[name].status_code)
        assert expect(200, responses[winner])["output"] == f"I am {winner}"
        assert error_of(responses[loser]) == NOT_ALLOWED


async def test_a_session_that_an_end_user_took_gets_no_run_for_anyone_else(log_in, fleet, shops):
    bob, backend = log_in("bob"), log_in("backend")
    await bob.run("first", session_id="order-7")
    assert error_of(await backend.post_run(session_id="order-7")) == NOT_ALLOWED
    with pytest.raises(Rejected, match="session_id"):
        options = {"session_id": "order-7", "requested_by": "alice", "tenant": shops.tenant}
        await fleet.client.run("shop", "her address", timeout=PATIENCE, **options)

    await backend.run("for bob", session_id="order-7", requested_by="bob")
    assert (await bob.run("last", session_id="order-7"))["output"] == "first | for bob | last"


async def test_an_end_user_joins_only_a_session_whose_turns_are_all_theirs(log_in):
    alice, backend = log_in("alice"), log_in("backend")
    await backend.run("welcome", session_id="hers", requested_by="alice")
    assert (await alice.run("thanks", session_id="hers"))["output"] == "welcome | thanks"

    await backend.run("internal", session_id="nobody's")
    for name in ("alice", "bob"):
        await backend.run(session_id="group", requested_by=name, run_id=name)
    for session_id in ("nobody's", "group"):
        assert error_of(await alice.post_run(session_id=session_id)) == NOT_ALLOWED
    turns = expect(200, await alice.get("/v1/sessions/group"))["turns"]
    assert [turn["run_id"] for turn in turns] == ["alice"]


async def test_a_session_stays_private_until_all_of_it_is_erased(log_in):
    alice, bob, lead = log_in("alice"), log_in("bob"), log_in("lead")
    first = await alice.run("one", session_id="chat")
    await alice.run("two", session_id="chat")
    expect(200, await lead.command("erase", run_id=first["run_id"]))
    assert error_of(await bob.post_run(session_id="chat")) == NOT_ALLOWED
    expect(200, await lead.command("erase", session_id="chat"))
    assert (await bob.run("three", session_id="chat"))["output"] == "three"


async def test_an_end_user_attaches_only_their_own_uploads(log_in):
    async def attachments_of(name):
        sending = {"content": b"\x89PNG", "headers": {"content-type": "image/png"}}
        uploaded = expect(201, await log_in(name).post("/v1/uploads", **sending))
        return [{"type": "image", "url": uploaded["url"]}]

    alice = log_in("alice")
    result = await alice.run(attachments=await attachments_of("alice"))
    assert "data:image/png;base64,iVBORw==" in result["output"]
    for name in ("bob", "backend"):
        refused = await alice.post_run(attachments=await attachments_of(name))
        assert error_of(refused) == (404, "unknown_upload")
    assert error_of(await log_in("lead").post("/v1/uploads", content=b"x")) == NOT_ALLOWED


async def test_a_listing_is_filtered_and_paged(log_in):
    alice = log_in("alice")
    for run_id, input in (("1", "hello"), ("2", "fail"), ("3", "hello")):
        await alice.run(input, run_id=run_id)
    query = {"status": "completed", "limit": 1}
    first = expect(200, await alice.get("/v1/runs", params=query))
    second = expect(
        200, await alice.get("/v1/runs", params=query | {"after": first["next_cursor"]})
    )
    assert [run["run_id"] for run in first["items"] + second["items"]] == ["3", "1"]
    for bad in ("limit=0", "status=odd", "after=odd", "since=yesterday", "agent=%00"):
        assert error_of(await alice.get(f"/v1/runs?{bad}")) == (422, "invalid_request"), bad


async def test_an_approver_pauses_their_own_tenant_and_an_end_user_is_not_told_why(log_in):
    alice, lead = log_in("alice"), log_in("lead")
    for name in ("pause", "resume"):
        assert error_of(await lead.command(name, pause_id="p", all_tenants=True)) == NOT_ALLOWED
    assert error_of(await lead.command("resume", pause_id="p")) == (404, "unknown_pause")
    assert expect(200, await lead.command("pause", pause_id="p", reason="a leak"))["confirmed"]

    run_id = await alice.start()

    async def its_pause():
        return (await lead.read_run(run_id))["pause"]

    assert (await eventually(its_pause))["by"] == "lead"
    assert "a leak" not in str(await alice.read_run(run_id))
    assert (await log_in("other-alice").run())["status"] == "completed"
    expect(200, await lead.command("resume", pause_id="p"))
    assert (await alice.run(run_id=run_id))["status"] == "completed"


async def test_one_tenants_staff_are_not_told_the_reason_for_a_pause_over_all(log_in, fleet):
    lead = log_in("lead")
    over_all = {"by": "ops", "tenant": "*", "wait": PATIENCE}
    pause_id = await fleet.client.pause(reason="a leak at another shop", **over_all)
    try:
        run_id = await log_in("alice").start()

        async def its_pause():
            return (await lead.read_run(run_id))["pause"]

        pause = await eventually(its_pause)
    finally:
        await fleet.client.resume(pause_id, **over_all)
    assert (pause["by"], pause["reason"]) == ("ops", None)
