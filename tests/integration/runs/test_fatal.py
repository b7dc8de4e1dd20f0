"""`Fatal` ends a run with nothing done, and a retry makes the call again."""

import threading

import pytest
from sqlalchemy import text

from runkeel import Approval, Deferred, Fatal, Limits, Rejected, Retryable, ToolContext, tool
from runkeel.testing import Call
from tests.support.agents import agent, echo, events_named, paying, tool_results
from tests.support.databases import database_of
from tests.support.replaying import replayed_difference
from tests.support.workers import eventually

REVOKED = "the ledger's password was revoked"


class Ledger:
    """A target that refuses everything until it is mended."""

    def __init__(self):
        self.is_mended = False
        self.posted = []
        self.idempotency_keys = []

    def log_in(self, *_):
        if not self.is_mended:
            raise Fatal(REVOKED)

    def tool(self, **options):
        async def post(ctx: ToolContext, cents: int) -> str:
            """Post an amount."""
            self.idempotency_keys.append(ctx.idempotency_key)
            self.log_in()
            self.posted.append(cents)
            return f"posted {cents}"

        return tool(post, **options)


@pytest.fixture
def ledger():
    return Ledger()


async def retry(harness, run):
    return await harness.get(await harness.client.retry(run.run_id))


def outcomes(run):
    return [(effect.tool, effect.outcome) for effect in run.effects]


@pytest.mark.parametrize("effect", ["read", "idempotent", "write"])
async def test_the_run_fails_at_once_and_a_retry_makes_the_call_again(
    start_on_sqlite, ledger, effect
):
    clerk = agent(ledger.tool(effect=effect), limits=Limits(max_tool_calls=1))
    harness = await start_on_sqlite(clerk, [Call("post", cents=5), "Done."])
    failed = await harness.run("go")
    assert failed.status == "failed"
    assert failed.error.model_dump() == {
        "code": "tool_failed",
        "message": REVOKED,
        "retryable": True,
    }
    assert (len(harness.model.requests), len(ledger.idempotency_keys)) == (1, 1)
    assert failed.usage.failed_tool_calls == 1

    failed_again = await retry(harness, failed)
    assert (failed_again.error.code, failed_again.usage.failed_tool_calls) == ("tool_failed", 1)

    ledger.is_mended = True
    done = await retry(harness, failed_again)
    assert (done.output, ledger.posted, tool_results(harness)) == ("Done.", [5], ["posted 5"])
    assert (done.usage.steps, done.usage.tool_calls, done.usage.failed_tool_calls) == (2, 1, 0)
    assert outcomes(done) == ([] if effect == "read" else [("post", "done")])
    assert len(set(ledger.idempotency_keys)) == 3  # Or the target could replay its refusal.
    for run in (failed, done):
        assert await replayed_difference(harness, run, clerk) is None


async def test_a_retry_runs_the_rest_of_the_reply_and_not_what_was_done(start_on_sqlite, ledger):
    reply = [Call("pay", cents=1), Call("post", cents=2), Call("pay", cents=3)]
    harness = await start_on_sqlite(agent(paying(paid := []), ledger.tool()), [reply, "Done."])
    failed = await harness.run("go")
    assert outcomes(failed) == [("pay", "done"), ("post", "failed"), ("pay", "skipped")]

    ledger.is_mended = True
    await harness.restart()
    done = await retry(harness, failed)
    assert (paid, ledger.posted) == ([1, 3], [2])
    assert outcomes(done) == [("pay", "done"), ("post", "done"), ("pay", "done")]
    assert tool_results(harness) == ["paid 1", "posted 2", "paid 3"]


async def test_reads_beside_it_keep_their_results_or_are_made_again(start_on_sqlite, ledger):
    @tool(effect="read")
    async def busy() -> str:
        if not ledger.is_mended:
            raise Retryable("busy")
        return "free"

    reply = [Call("post", cents=1), Call("busy"), Call("echo", text="kept")]
    harness = await start_on_sqlite(agent(ledger.tool(effect="read"), busy, echo), [reply, "Done."])
    failed = await harness.run("go")
    ledger.is_mended = True
    assert (await retry(harness, failed)).usage.tool_calls == 3
    assert tool_results(harness) == ["posted 1", "free", "kept"]


async def test_its_business_key_is_freed_and_still_acts_once(start, ledger):
    post = ledger.tool(key=lambda ctx, args: args["cents"])
    harness = await start(agent(post), [Call("post", cents=5), "Done."])
    failed = await harness.run("go")

    ledger.is_mended = True
    assert outcomes(await harness.run("go")) == [("post", "done")]
    assert outcomes(await retry(harness, failed)) == [("post", "reused")]
    assert ledger.posted == [5]


async def test_a_transactional_tools_writes_are_rolled_back(start, ledger):
    @tool(effect="transactional")
    async def add(ctx: ToolContext) -> str:
        await ctx.connection.execute(text("INSERT INTO notes VALUES ('one')"))
        ledger.log_in()
        return "added"

    async def notes():
        async with database_of(harness).read() as connection:
            return list(await connection.scalars(text("SELECT * FROM notes")))

    harness = await start(agent(add), [Call("add"), "Done."])
    async with database_of(harness).transaction() as connection:
        await connection.execute(text("CREATE TABLE notes (note text)"))
    failed = await harness.run("go")
    assert (failed.error.code, await notes()) == ("tool_failed", [])

    ledger.is_mended = True
    await retry(harness, failed)
    assert await notes() == ["one"]


async def test_a_retry_asks_for_a_new_yes_even_if_the_gate_is_gone(start_on_sqlite, ledger):
    script = [Call("post", cents=500), "Done."]
    harness = await start_on_sqlite(
        agent(ledger.tool(approval=Approval(approvers=["ann"]))), script
    )
    asking = await harness.run("go")
    failed = await harness.approve(asking, by="ann", arguments={"cents": 50})
    assert failed.error.code == "tool_failed"

    ledger.is_mended = True
    await harness.restart(agent(ledger.tool()))
    asking_again = await retry(harness, failed)
    [approval] = asking_again.approvals
    assert approval.approval_id != asking.approvals[0].approval_id
    assert (approval.arguments, approval.approvers, ledger.posted) == ({"cents": 500}, ["ann"], [])
    await harness.approve(asking_again, by="ann")
    assert tool_results(harness) == ["posted 500"]


async def test_an_open_approval_is_withdrawn_and_asked_again(start_on_sqlite, ledger):
    clerk = agent(paying(paid := [], approval=True), ledger.tool(effect="read"))
    harness = await start_on_sqlite(clerk, [[Call("pay", cents=1), Call("post", cents=2)], "Done."])
    failed = await harness.run("go")
    assert [each["verdict"] for each in events_named(harness, "approval.decided")] == ["withdrawn"]

    ledger.is_mended = True
    done = await harness.approve(await retry(harness, failed))
    assert (done.status, paid) == ("completed", [1])


async def test_it_does_not_speak_for_an_earlier_attempt_that_may_have_acted(start_on_sqlite):
    errors = [Fatal(REVOKED), ConnectionResetError()]

    @tool(effect="idempotent", retries=5)
    async def charge() -> str:
        raise errors.pop()

    reply = [Call("charge"), Call("pay", cents=1)]
    harness = await start_on_sqlite(
        agent(charge, paying(paid := [])), lambda asked: "Done." if asked.step else reply
    )
    failed = await harness.run("go")
    assert failed.error.code == "tool_failed"
    assert outcomes(failed) == [("charge", "unknown"), ("pay", "skipped")]
    with pytest.raises(Rejected, match="first resolve"):
        await harness.client.retry(failed.run_id, wait=10)

    await harness.resolve(failed, "done", result="charged")
    done = await retry(harness, failed)
    assert (outcomes(done), paid) == ([("charge", "done"), ("pay", "done")], [1])
    # The note about the resolved call must not come between a reply and its results.
    messages = harness.model.requests[-1].messages
    assert [message["content"] for message in messages if message["role"] == "tool"] == [
        "charged",
        "paid 1",
    ]
    assert [message["role"] for message in messages][1:4] == ["assistant", "tool", "tool"]
    assert "took effect" in messages[-1]["content"]


@pytest.mark.parametrize(("effect", "jobs"), [("read", 2), ("write", 1)])
async def test_a_deferred_call_beside_it_starts_again_only_if_it_has_no_effect(
    start_on_sqlite, ledger, effect, jobs
):
    started = []

    @tool(effect=effect)
    async def export(ctx: ToolContext):
        started.append(ctx.idempotency_key)
        return Deferred(timeout=3600)

    @tool(effect="read", retries=1)
    async def look() -> str:
        if not started:
            raise Retryable("the export comes first")
        ledger.log_in()
        return "seen"

    reply = [Call("export"), Call("look")]
    harness = await start_on_sqlite(
        agent(export, look), lambda asked: "Done." if asked.step else reply
    )
    failed = await harness.run("go")
    assert failed.error.code == "tool_failed"
    if effect == "write":
        await harness.resolve(failed, "done")

    ledger.is_mended = True
    await retry(harness, failed)
    assert len(set(started)) == len(started) == jobs


@pytest.mark.parametrize("hook", ["check", "key", "when", "summary"])
async def test_a_hook_that_comes_before_the_call_can_raise_it(start_on_sqlite, ledger, hook):
    in_approval = hook in ("when", "summary")
    options = {hook: ledger.log_in}
    pay = paying(paid := [], **({"approval": Approval(**options)} if in_approval else options))
    harness = await start_on_sqlite(agent(pay), [Call("pay", cents=1), "Done."])
    failed = await harness.run("go")
    assert (failed.error.code, failed.usage.failed_tool_calls, paid) == ("tool_failed", 1, [])

    ledger.is_mended = True
    run = await retry(harness, failed)
    run = await harness.approve(run) if in_approval else run
    assert (run.status, run.usage.failed_tool_calls, paid) == ("completed", 0, [1])


async def test_from_simulate_it_ends_a_dry_run(start_on_sqlite, ledger):
    clerk = agent(paying([], simulate=ledger.log_in))
    harness = await start_on_sqlite(clerk, [Call("pay", cents=1), "Done."])
    assert (await harness.run("go", dry_run=True)).error.code == "tool_failed"


async def test_from_reconcile_it_leaves_the_outcome_unknown(start_on_sqlite, ledger):
    @tool(reconcile=ledger.log_in)
    async def mail() -> str:
        raise ConnectionResetError

    harness = await start_on_sqlite(agent(mail), [Call("mail"), "Done."])
    run = await harness.run("go")
    assert (run.status, len(run.unknowns)) == ("waiting", 1)


async def test_from_on_done_it_does_not_undo_the_call(start_on_sqlite, ledger):
    clerk = agent(paying([], on_done=ledger.log_in))
    harness = await start_on_sqlite(clerk, [Call("pay", cents=1), "Done."])
    run = await harness.run("go")
    assert (run.status, outcomes(run)) == ("completed", [("pay", "done")])


async def test_a_thread_that_outlived_its_time_out_can_raise_it(start_on_sqlite):
    let_go = threading.Event()

    @tool(timeout=0.02)
    def mail() -> str:
        let_go.wait()
        raise Fatal("")

    harness = await start_on_sqlite(agent(mail), [Call("mail"), "Done."])
    await harness.run("go")
    let_go.set()
    [finished] = await eventually(lambda: events_named(harness, "run.finished"))
    assert finished["error"]["message"] == "mail cannot go on"


async def test_the_next_turn_of_its_session_sees_a_result_for_every_call(start_on_sqlite, ledger):
    reply = [Call("post", cents=1), Call("post", cents=2)]
    harness = await start_on_sqlite(agent(ledger.tool()), [reply, "Done.", "Again."])

    def results_seen():
        messages = harness.model.requests[-1].messages
        return [message["content"] for message in messages if message["role"] == "tool"]

    await harness.run("go", session_id="given up")
    retried = await harness.run("go", session_id="retried")
    await harness.run("and?", session_id="given up")
    assert results_seen() == [f"Error: {REVOKED}", "Not run: the run ended first."]

    ledger.is_mended = True
    await retry(harness, retried)
    await harness.run("and?", session_id="retried")
    assert results_seen() == ["posted 1", "posted 2"]


def delegating(*tasks):
    """The parent delegates each task. A child calls the tools that its task names, in turn."""

    def script(asked):
        if asked.input == "go":
            return "Done." if asked.step else [Call("helper", task=task) for task in tasks]
        tools = asked.input.split()
        return Call(tools[asked.step], cents=1) if asked.step < len(tools) else "Helped."

    return script


async def test_a_childs_fails_the_whole_tree_and_a_retry_delegates_again(start, ledger):
    helper = agent(ledger.tool(), paying(paid := [], approval=True), name="helper")
    lead = agent(helper, limits=Limits(max_children=2))
    harness = await start(lead, delegating("post", "pay"))
    failed = await harness.run("go")
    assert (failed.error.code, failed.error.message) == ("tool_failed", REVOKED)
    codes = sorted(each["error"]["code"] for each in events_named(harness, "run.finished"))
    assert codes == ["cancelled", "tool_failed", "tool_failed"]

    ledger.is_mended = True
    done = await harness.approve(await retry(harness, failed))
    assert (done.output, done.usage.failed_tool_calls) == ("Done.", 0)
    assert (ledger.posted, paid, tool_results(harness)) == ([1], [1], ["Helped.", "Helped."])
    assert await replayed_difference(harness, done, lead) is None


async def test_a_child_that_had_acted_is_not_started_again(start_on_sqlite, ledger):
    helper = agent(ledger.tool(), paying(paid := []), name="helper")
    harness = await start_on_sqlite(agent(helper), delegating("pay post"))
    failed = await harness.run("go")
    assert failed.error.code == "tool_failed"

    ledger.is_mended = True
    done = await retry(harness, failed)
    assert (paid, done.usage.failed_tool_calls) == ([1], 2)
    assert "pay (done). Do not have these repeated." in tool_results(harness)[0]


async def test_a_child_that_lost_the_record_of_its_effects_is_not_started_again(
    start_on_sqlite, ledger
):
    @tool(effect="read")
    async def look(cents: int) -> Deferred:
        return Deferred()

    helper = agent(ledger.tool(approval=True), paying(paid := []), look, name="helper")
    harness = await start_on_sqlite(agent(helper), delegating("pay look", "post"))
    run = await harness.run("go")
    waiting_child = "SELECT id FROM runkeel_runs WHERE waiting_on = 'deferred'"
    damage = f"UPDATE runkeel_journal SET page = '?' WHERE position > 0 AND run = ({waiting_child})"
    async with database_of(harness).write() as connection:
        await connection.execute(text(damage))
    failed = await harness.approve(run)
    assert failed.error.code == "tool_failed"

    ledger.is_mended = True
    done = await harness.approve(await retry(harness, failed))
    assert (done.status, paid) == ("completed", [1])
    assert "damaged_journal" in tool_results(harness)[0]
