"""What-ifs: a stored run goes on from one of its steps, and nothing comes of it."""

import asyncio

import pytest

from runkeel import Agent, Blocked, Fatal, Limits, Rejected, Tenant, tool
from runkeel import ToolContext as Context
from runkeel.core.what_if import starting_points
from runkeel.store import journal, runs
from runkeel.testing import Call
from runkeel.toolkits import Workspace
from tests.integration.versions.shop import MODEL, support
from tests.integration.versions.what_ifs import (
    PATIENCE,
    Shop,
    compare,
    results_in,
    rows_of,
    script,
    what_if,
)
from tests.support.databases import database_of


async def test_it_keeps_the_steps_before_and_changes_nothing_that_was_stored(start):
    shop = Shop()
    harness = await start(shop.agents(), script)
    await harness.run("look", session_id="s")
    request = {"metadata": {"ticket": 7}, "reply_to": "app", "batch": "b", "requested_by": "ann"}
    run = await harness.run("look refund mail", session_id="s", progress=True, **request)
    run = await harness.approve(run)
    await harness.run("look", session_id="s")
    stored = await rows_of(harness, "sessions", "keys", "waits", "completions", "runs", "journal")
    events, requests = len(harness.events), len(harness.model.requests)
    shop.stock = "plenty"

    tried = await what_if(harness, run.run_id, step=2, agent_version="v2")

    assert (tried.status, tried.output, tried.agent_version) == (
        "completed",
        "I am v2. Done.",
        "v2",
    )
    assert shop.done == ["refund 5", "mail"]
    assert [(each.tool, each.outcome, each.arguments) for each in tried.effects] == [
        ("refund", "simulated", {"cents": 9}),
        ("mail", "simulated", {}),
    ]
    assert tried.state == {"refunded": 9}

    # The model gets what it got in step 2: the earlier turn, the stored result, and no later turn.
    before, first = harness.model.requests[3], harness.model.requests[requests]
    assert first.messages[1:] == before.messages[1:]
    assert first.results == ["none left"]

    now = await rows_of(harness, *stored)
    assert all(stored[name] == now[name] for name in ("sessions", "keys", "waits", "completions"))
    assert all(stored[name] < now[name] for name in ("runs", "journal"))

    [event] = harness.events[events:]
    assert (event.name, event.subject, event.data["metadata"]) == ("run.finished", tried.run_id, {})
    assert (event.data["dry_run"], event.data["what_if_of"]) == (True, run.run_id)
    assert not event.data.get("session_id") and not event.data["batch"]
    details = await harness.client.get(tried.run_id)
    assert (details.what_if_of, details.retry_of, details.requested_by) == (run.run_id, None, None)

    comparison = await compare(harness, tried)
    assert [(pair.step, pair.likeness) for pair in comparison.steps] == [
        (2, "other_arguments"),
        (3, "same"),
        (4, "other_text"),
    ]
    assert comparison.summary == "They first differ in step 2: other arguments."
    assert results_in(comparison, "original") == [("refund", "done"), ("mail", "done")]


async def test_it_and_its_children_ask_nobody_and_wait_for_nothing(start_on_sqlite):
    shop = Shop()
    clerk = Agent(name="clerk", model=MODEL, instructions="A clerk.", tools=shop.tools, ask=True)
    harness = await start_on_sqlite(shop.agents(tools=[*shop.tools, clerk]), script)
    waiting = await harness.run("ask peek export nap clerk")
    events = len(harness.events)

    tried = await what_if(harness, waiting.run_id)

    assert tried.status == "completed"
    assert results_in(await compare(harness, tried)) == [
        ("ask", "simulated"),
        ("peek", "simulated"),
        ("export", "simulated"),
        ("nap", "done"),
        ("clerk", "done"),
    ]
    assert [(each.tool, each.outcome) for each in tried.effects] == [("mail", "simulated")]
    assert shop.done == []
    published = [(each.name, each.data["what_if_of"]) for each in harness.events[events:]]
    assert published == [("run.finished", waiting.run_id)] * 2
    assert len((await harness.get(waiting)).questions) == 1


async def test_a_child_can_be_taken_again_without_its_parent_hearing_of_it(start_on_sqlite):
    shop = Shop()
    clerk = Agent(name="clerk", model=MODEL, instructions="A clerk.", tools=shop.tools, ask=True)
    harness = await start_on_sqlite(shop.agents(tools=[clerk]), script)
    parent = await harness.run("clerk")

    tried = await what_if(harness, parent.questions[0].child_run_id)

    assert (tried.status, tried.output) == ("completed", "A clerk. Done.")
    assert (await harness.get(parent)).status == "waiting"
    await harness.client.cancel(parent.run_id)
    await harness.client.erase(run_id=parent.run_id, wait=PATIENCE)
    assert (await harness.client.get(tried.run_id)).erased


async def test_with_no_version_it_gets_todays_default_and_a_hand_over_stays_as_it_was(
    start_on_sqlite,
):
    def agents(share_of_b):
        desks = [support("a", name="desk"), support("b", share_of_b, name="desk")]
        return [support(None, handoffs=["desk"]), support("v2", 0, handoffs=["desk"]), *desks]

    harness = await start_on_sqlite(agents(share_of_b=1), script)
    run = await harness.run("hand_over_to_desk", agent_version="v2")
    await harness.restart(agents(share_of_b=0))

    from_the_start = await what_if(harness, run.run_id)
    assert (from_the_start.agent_version, from_the_start.output) == (None, "I am b. Done.")
    after_the_hand_over = await what_if(harness, run.run_id, step=2)
    assert (after_the_hand_over.agent_version, after_the_hand_over.output) == (
        "v2",
        "I am a. Done.",
    )
    with pytest.raises(Rejected, match="no worker serves the version 'v2' of 'desk'"):
        await what_if(harness, run.run_id, step=2, agent_version="v2")


async def test_a_failed_run_is_tried_under_a_fix_and_can_still_be_retried(start_on_sqlite):
    faults = ["the printer is jammed"]

    @tool(effect="read")
    async def print_label() -> str:
        if faults:
            raise Fatal(faults.pop())
        return "printed"

    harness = await start_on_sqlite(support("v1", tools=[print_label]), script)
    failed = await harness.run("print_label", session_id="s")
    assert failed.error.code == "tool_failed"

    comparison = await compare(harness, await what_if(harness, failed.run_id, step=2))
    assert results_in(comparison) == [("print_label", "done")]
    assert comparison.summary == "Only the what-if has a step 2."

    retried = await harness.get(await harness.client.retry(failed.run_id, wait=PATIENCE))
    assert retried.status == "completed"
    for step in (1, 2):
        tried = await what_if(harness, retried.run_id, step=step)
        assert (tried.status, tried.usage.steps) == ("completed", 2)
        assert (await compare(harness, tried)).summary == "No reply differs."


async def test_step_one_asks_todays_guardrails_and_instructions(start_on_sqlite):
    def refuse(ctx, text):
        raise Blocked("not today")

    def instructions(ctx: Context):
        return f"Dry: {ctx.dry_run}"

    harness = await start_on_sqlite(support(None, input_guardrails=[refuse]), script)
    blocked = await harness.run("")
    assert (await what_if(harness, blocked.run_id)).error.code == "guardrail"

    await harness.restart(support(None, instructions=instructions))
    passed = await harness.run("")
    assert (await what_if(harness, blocked.run_id)).output == "Dry: True. Done."
    assert (await what_if(harness, passed.run_id)).output == "Dry: True. Done."

    await harness.restart(support(None, input_guardrails=[lambda ctx, text: None]))
    passed = await harness.run("")
    await harness.restart(support(None, input_guardrails=[refuse]))
    assert (await what_if(harness, passed.run_id)).error.code == "guardrail"


async def test_limits_count_the_copied_steps_and_the_tenant_pays_only_for_new_ones(start):
    tenants = {"default": Tenant(budget_usd="5")}
    agents = Shop().agents(limits=Limits(max_steps=9))
    harness = await start(agents, script, tenants=tenants)
    run = await harness.run("look mail nothing", limits={"max_steps": 3})

    stopped = await what_if(harness, run.run_id, step=3)

    assert (stopped.error.code, stopped.usage.steps) == ("max_steps", 3)
    assert stopped.usage.cost_usd == run.usage.cost_usd == "0.003"
    assert (await compare(harness, stopped)).what_if.own_cost_usd == "0.001"
    stored = await rows_of(harness, "budgets", "charges")
    assert [row.spent for row in stored["budgets"]] == [4_000_000]
    assert len(stored["charges"]) == 4
    raised = await what_if(harness, run.run_id, step=4, limits={"max_steps": 4})
    assert raised.status == "completed"
    with pytest.raises(Rejected, match="a what-if is not retried"):
        await harness.client.retry(stopped.run_id, wait=PATIENCE)


async def test_a_pause_holds_it_and_it_is_still_a_dry_run_after_a_restart(start_on_sqlite):
    shop = Shop()
    harness = await start_on_sqlite(shop.agents(), script)
    run = await harness.run("mail")
    pause_id = await harness.pause(agent="support")

    held = await what_if(harness, run.run_id)
    assert held.status == "waiting"
    assert (await compare(harness, held)).summary == "No reply differs so far."
    await harness.restart()
    await harness.resume(pause_id)

    assert (await harness.get(held)).status == "completed"
    assert shop.done == ["mail"]


async def test_a_repeat_starts_nothing_and_what_cannot_go_on_is_refused(start_on_sqlite):
    harness = await start_on_sqlite(Shop().agents(), script)
    await harness.run("look", run_id="done")
    await harness.run("refund", run_id="asking")
    await harness.run("look", run_id="later", not_before="2100-01-01T00:00:00Z")
    await harness.run("look", run_id="gone")
    await harness.client.erase(run_id="gone", wait=PATIENCE)
    await what_if(harness, "done", "tried")
    requests = len(harness.model.requests)

    await what_if(harness, "done", "tried", step=1, by="another")
    for run_id, options, cause in [
        ("done", {"new_run_id": "tried", "step": 2}, "already used for a different request"),
        ("done", {"step": 3}, "step: the last to go on from is 2"),
        ("asking", {"step": 2}, "step: the last to go on from is 1"),
        ("done", {"step": 0}, "step"),
        ("done", {"agent_version": "v9"}, "there are: v1, v2"),
        ("done", {"tenant": "another"}, "there is no run 'done'"),
        ("later", {}, "has not started"),
        ("gone", {}, "was erased"),
        ("tried", {}, "it is a what-if itself, so name 'done'"),
    ]:
        with pytest.raises(Rejected, match=cause):
            await what_if(harness, run_id, **options)
    assert len(harness.model.requests) == requests


async def test_it_reads_the_originals_files_and_attachments_and_writes_no_file(start_on_sqlite):
    replies = iter(
        [
            Call("write_file", path="a.md", content="first"),
            "Written.",
            Call("write_file", path="a.md", content="second"),
            Call("read_file", path="a.md"),
            "Read.",
        ]
    )
    agent = support(None, tools=[Workspace()])
    harness = await start_on_sqlite(agent, lambda conversation: next(replies))
    url = await harness.upload(b"%PDF-1.4", filename="bill.pdf")
    run = await harness.run("Take notes.", attachments=[{"type": "file", "url": url}])

    tried = await what_if(harness, run.run_id, step=2)

    original, *_, last = harness.model.requests
    assert last.results[-1] == "first" and last.messages[1] == original.messages[1]
    for run_id in (run.run_id, tried.run_id):
        assert await harness.client.file(run_id, "a.md") == b"first"
    assert len((await rows_of(harness, "upload_uses"))["upload_uses"]) == 2


async def test_every_step_of_a_run_that_waited_and_was_cancelled_can_be_gone_on_from(
    start_on_sqlite,
):
    shop = Shop()
    harness = await start_on_sqlite(shop.agents(), script)
    run = await harness.answer(await harness.run("ask peek export mail refund"), "Because.")
    run = await harness.cancel(await harness.complete(await harness.approve(run), "a file"))
    async with database_of(harness).read() as connection:
        row = await runs.find(connection, "default", run.run_id)
        steps = len(starting_points(await journal.read(connection, row.id)))
    assert steps == 6

    tried = await asyncio.gather(
        *(what_if(harness, run.run_id, step=step) for step in range(1, steps + 1))
    )

    assert {(each.status, each.usage.steps) for each in tried} == {("completed", 6)}
    assert [len(each.effects) for each in tried] == [2, 2, 2, 2, 1, 0]
    assert shop.done == ["peek", "mail"]
