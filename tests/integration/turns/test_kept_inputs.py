"""A turn that ends before its first reply leaves its input in the session's history."""

import pytest
from pydantic import BaseModel

from runkeel import Blocked, Limits, Memory, Model, Rejected
from runkeel.core.refused_history import LEFT_OUT
from runkeel.testing import Call, Reply
from tests.integration.models.helpers import error_reply
from tests.integration.turns.chat import in_days, obliging, say, shown
from tests.support.agents import MODEL, agent, events_named
from tests.support.replaying import replayed_difference
from tests.support.workers import PATIENCE, eventually

ONE_TRY = Model("test-model", retries=0)
POISON = "poison " * 3000


def failing_on(*inputs):
    return lambda asked: Reply(status=401) if asked.input in inputs else obliging(asked)


def guarded(asked_about, **options):
    def no_secrets(ctx, text):
        asked_about.append((ctx.run_id, ctx.context))
        if "secret" in text:
            raise Blocked("It holds a secret.")

    return agent(ask=True, input_guardrails=[no_secrets], **options)


def everything_sent(harness):
    return str([request.body for request in harness.model.requests])


async def test_turns_that_failed_before_any_reply_stay_unless_they_were_blocked(start):
    asked_about = []
    harness = await start(guarded(asked_about), failing_on("one", "two"))
    for text in ("one", "a secret", "two"):
        assert (await say(harness, text)).status == "failed"
    await harness.restart()

    await say(harness, "three")

    assert shown(harness) == ["one", "two", "three"]
    assert [run_id for run_id, _ in asked_about] == ["one", "a-secret", "two", "three"]


async def test_queued_turns_are_put_to_their_guardrails_before_any_model_sees_them(start):
    asked_about = []
    harness = await start([guarded(asked_about), agent(name="lax")], obliging)
    await say(harness, "ask me")
    await say(harness, "a secret")
    await harness.cancel(await say(harness, "harmless", context={"user": "ann"}))

    await say(harness, "stop", agent="lax", on_busy="interrupt")
    await say(harness, "bye", agent="lax")

    assert shown(harness) == ["ask me", "harmless", "stop", "bye"]
    assert "secret" not in everything_sent(harness)
    assert asked_about[1:] == [("a-secret", {}), ("harmless", {"user": "ann"})]


async def test_the_guardrails_of_a_queued_turn_see_the_sessions_state(start_on_sqlite):
    class Customer(BaseModel):
        name: str = ""

    seen = []
    desk = agent(
        state=Customer,
        memory=Memory(writable=["name"]),
        input_guardrails=[lambda ctx, text: seen.append((text, ctx.state.name))],
    )
    harness = await start_on_sqlite(desk, [Call("remember", name="Ann"), "ok", "ok"])
    await say(harness, "hello")
    await say(harness, "late", deadline=in_days(-1))
    await say(harness, "bye")
    assert seen == [("hello", ""), ("late", "Ann"), ("bye", "Ann")]


async def test_an_input_whose_guardrails_this_worker_lacks_is_not_sent(start_on_sqlite):
    lax = agent(name="lax")
    harness = await start_on_sqlite([guarded([]), lax], obliging)
    await say(harness, "a secret", deadline=in_days(-1))
    await harness.restart(lax)
    await say(harness, "hello")
    assert shown(harness) == ["hello"]


async def test_an_input_is_checked_by_the_version_that_it_was_for(start_on_sqlite):
    harness = await start_on_sqlite([agent(), guarded([], version="strict", share=0)], obliging)
    await say(harness, "a secret", agent_version="strict", deadline=in_days(-1))
    await say(harness, "hello")
    assert shown(harness) == ["hello"]


async def test_a_dry_run_sees_a_kept_input_and_leaves_it_for_a_retry(start_on_sqlite):
    desk = agent()
    harness = await start_on_sqlite(desk, obliging)
    await say(harness, "hello")
    await say(harness, "late", deadline=in_days(-1))

    dry = await say(harness, "what if", dry_run=True)
    assert shown(harness) == ["hello", "late", "what if"]
    assert await replayed_difference(harness, dry, desk) is None

    await harness.get(await harness.client.retry("late"))
    await say(harness, "bye")
    assert shown(harness) == ["hello", "late", "bye"]


async def test_a_turn_whose_input_a_later_one_has_taken_up_cannot_be_retried(start_on_sqlite):
    failing = {"one", "two"}
    script = lambda asked: failing_on(*failing)(asked)  # noqa: E731
    harness = await start_on_sqlite(agent(), script)
    await say(harness, "one")
    await say(harness, "two")
    failing.clear()

    with pytest.raises(Rejected, match="gone on"):
        await harness.client.retry("one", wait=PATIENCE)
    await harness.get(await harness.client.retry("two"))
    await say(harness, "three")
    assert shown(harness) == ["one", "two", "three"]


async def test_a_retry_of_an_earlier_turn_does_not_lose_a_later_input(start_on_sqlite):
    harness = await start_on_sqlite(agent(), [Call("missing"), "ok", "ok"])
    await say(harness, "one", limits={"max_steps": 1})
    await say(harness, "two", deadline=in_days(-1))
    await harness.get(await harness.client.retry("one", limits={"max_steps": 5}))
    await say(harness, "three")
    assert shown(harness) == ["one", "two", "three"]


async def test_a_queued_turn_that_is_erased_never_reaches_the_model(start):
    harness = await start(agent(ask=True), obliging)
    await say(harness, "ask me")
    await say(harness, "a secret")
    await harness.client.erase(run_id="a-secret")
    await say(harness, "stop", on_busy="interrupt")
    assert shown(harness) == ["ask me", "stop"]


async def test_erasing_a_kept_input_erases_the_summary_that_told_of_it(start_on_sqlite):
    overflow = error_reply(400, code="context_length_exceeded")
    replies = iter([Reply(status=401), overflow, "They told a secret.", "ok", "ok"])
    harness = await start_on_sqlite(agent(), lambda asked: next(replies))
    await say(harness, "a secret")
    await say(harness, "two")
    assert "They told a secret." in shown(harness)[0]

    await harness.client.erase(run_id="a-secret")
    await eventually(lambda: events_named(harness, "data.erased"))

    await say(harness, "three")
    assert shown(harness) == ["two", "three"]


@pytest.mark.parametrize(
    ("model", "refusal", "code"),
    [
        (ONE_TRY, error_reply(400, "A special token is not allowed"), "bad_request"),
        (ONE_TRY, error_reply(400, code="content_filter"), "refused"),
        (ONE_TRY, error_reply(400, code="context_length_exceeded"), "context_overflow"),
        (ONE_TRY, error_reply(500), "model_error"),
        (MODEL, "ok", "max_cost"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_an_input_that_makes_every_call_fail_does_not_end_its_session(
    start_on_sqlite, model, refusal, code
):
    desk = agent(model=model, limits=Limits(max_cost_usd="0.01" if code == "max_cost" else None))
    harness = await start_on_sqlite(desk, lambda c: refusal if "poison" in str(c.body) else "ok")
    await say(harness, "hello")
    assert (await say(harness, POISON)).error.code == code

    later = [await say(harness, text) for text in ("two", "three")]

    assert [run.output for run in later] == ["ok", "ok"]
    assert shown(harness)[-2:] == ["two", "three"]
    if code != "context_overflow":  # That one has been summarised.
        assert shown(harness)[:2] == ["hello", LEFT_OUT]
    assert await replayed_difference(harness, later[0], desk) is None


async def test_an_outage_costs_a_turn_one_more_call_and_the_session_no_message(start_on_sqlite):
    is_down = True
    harness = await start_on_sqlite(
        agent(model=ONE_TRY), lambda asked: error_reply(500) if is_down else "ok"
    )
    await say(harness, "one")
    await say(harness, "two")
    assert len(harness.model.requests) == 3

    is_down = False
    await say(harness, "three")
    assert shown(harness) == ["one", "two", "three"]

    is_down = True
    await say(harness, "four")
    assert len(harness.model.requests) == 5  # A model has taken them, so they are not suspected.


async def test_a_strict_provider_gets_a_turn_of_the_model_between_two_inputs(start_on_sqlite):
    harness = await start_on_sqlite(agent(model=Model("mistral-large")), failing_on("one"))
    await say(harness, "one")
    await say(harness, "two")
    roles = [message["role"] for message in harness.model.requests[-1].messages]
    assert roles == ["user", "assistant", "user"]
