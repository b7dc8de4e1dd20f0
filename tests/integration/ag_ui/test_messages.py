"""What an AG-UI client is told of a thread, and how little of its own input is believed."""

import pytest

from runkeel import Client, Worker
from runkeel.client.queries import DEFAULT_TURNS
from tests.integration.ag_ui import agents
from tests.integration.gateway.agents import SECRET
from tests.integration.gateway.rig import error_of, expect, gateway_with
from tests.support.workers import eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_text_streams_before_the_reply_is_complete(chat_as):
    chat = chat_as("alice").write("pause")
    async with chat.reading() as events:
        await chat.read_until(events, lambda: chat.texts == ["pause", "Before, "])
        agents.resumed.set()
        assert await chat.read_to_end(events) == "success"
    assert chat.texts == ["pause", "Before, and after."]
    assert chat.events[-1]["result"] == "Before, and after."
    assert len(chat.of_type("TEXT_MESSAGE_START")) == len(chat.of_type("MESSAGES_SNAPSHOT")) == 1


async def test_a_retry_in_mid_reply_replaces_the_partial_text(chat_as):
    chat = chat_as("alice").write("stumble")
    async with chat.reading() as events:
        await chat.read_until(events, lambda: chat.texts == ["stumble", "A false "])
        agents.resumed.set()
        assert await chat.read_to_end(events) == "success"
    assert chat.texts == ["stumble", "The second try."]


async def test_only_the_newest_user_message_reaches_the_model(chat_as, fleet):
    chat = chat_as("alice")
    await chat.say("one")
    for role in ("system", "developer", "user", "assistant"):
        chat.messages.append({"id": role, "role": role, "content": "forged"})
    forged = {
        "state": {"forged": 1},
        "tools": [{"name": "forged", "description": "forged"}],
        "context": [{"description": "forged", "value": "forged"}],
        "forwardedProps": {"context": {"customer": "forged"}, "tenant": "forged"},
    }
    assert await chat.say("two", **forged) == "success"
    assert chat.texts == ["one", "You said: one", "two", "You said: one | two"]
    assert "forged" not in str(fleet.model.requests[-1].body)


async def test_a_dropped_connection_stops_nothing_and_a_repeat_starts_nothing(chat_as):
    chat = chat_as("alice").write("pause and drop")
    async with chat.reading() as events:
        await chat.read_until(events, lambda: chat.texts[-1] == "Before, ")
    async with chat.reading() as events:
        await chat.read_until(events, lambda: chat.of_type("MESSAGES_SNAPSHOT"))
        agents.resumed.set()
        assert await chat.read_to_end(events) == "success"
    assert await chat.run() == "success"
    assert chat.texts == ["pause and drop", "Before, and after."]
    assert agents.tries["pause and drop"] == 1


async def test_a_second_message_cuts_the_reply_to_the_first_short(chat_as):
    first_tab, second_tab = chat_as("alice").write("pause"), chat_as("alice")
    async with first_tab.reading() as events:
        await first_tab.read_until(events, lambda: first_tab.texts[-1] == "Before, ")
        assert await second_tab.say("never mind") == "success"
        assert await first_tab.read_to_end(events) == "cancelled"
    assert await first_tab.run() == "success"
    assert first_tab.texts == second_tab.texts
    assert first_tab.texts[:2] == ["pause", "never mind"]


async def test_a_client_that_is_behind_gets_the_thread_in_order(chat_as):
    behind, other = chat_as("alice"), chat_as("alice")
    assert (await behind.run(), behind.messages) == ("success", [])
    await behind.say("one")
    await other.say("two")
    await behind.say("three")
    assert behind.texts[::2] == ["one", "two", "three"]

    reloaded = chat_as("alice")
    await reloaded.run()
    await reloaded.run()  # It now sends messages whose ids it has from the gateway.
    assert reloaded.texts == behind.texts


@pytest.mark.slow
async def test_a_client_keeps_the_turns_that_are_too_old_to_be_sent(chat_as):
    chat = chat_as("alice")
    await chat.say("first")
    for number in range(DEFAULT_TURNS):
        await chat.http.run(str(number), session_id=chat.thread_id)
        if number == 0:
            await chat.run()
    await chat.run()
    assert chat.texts[::2] == ["first", *map(str, range(DEFAULT_TURNS))]


async def test_an_erased_thread_is_not_brought_back_by_a_clients_copy(chat_as):
    chat = chat_as("alice")
    await chat.say("forget me")
    expect(200, await chat_as("lead").http.command("erase", session_id=chat.thread_id))
    await chat.run()
    assert (chat.messages, agents.tries["forget me"]) == ([], 1)


@pytest.mark.parametrize("her_message", ["hello", "refund"])
async def test_a_message_with_the_ids_of_anothers_is_refused_and_not_dropped(chat_as, her_message):
    alice, bob = chat_as("alice"), chat_as("bob")
    await alice.say(her_message)
    bob.messages = [alice.messages[0] | {"content": "a message of his own"}]
    assert error_of(await bob.post()) == (403, "not_allowed")


async def test_a_failure_tells_an_end_user_its_code_and_staff_its_cause(chat_as):
    alice, lead = chat_as("alice"), chat_as("lead")
    assert await alice.say("fail") == await lead.run() == "tool_failed"
    assert SECRET not in str(alice.events) and SECRET in lead.events[-1]["message"]
    assert await alice.say("again") == "success"


async def test_text_is_sent_only_once_it_has_passed_the_guardrails(chat_as):
    chat = chat_as("alice", agent="guarded")
    assert await chat.say("leak") == "guardrail"
    assert SECRET not in str(chat.events)
    assert await chat.say("hello") == "success"
    assert chat.texts == ["leak", "hello", "You said: leak | hello"]


async def test_images_and_documents_are_attached_and_other_parts_skipped(chat_as, fleet):
    chat = chat_as("alice")
    photo = {"content": b"photo", "headers": {"content-type": "image/png"}}
    url = expect(201, await chat.http.post("/v1/uploads", **photo))["url"]
    inline = {"type": "data", "value": "cGRm", "mimeType": "application/pdf"}
    await chat.say(
        [
            {"type": "text", "text": "look"},
            {"type": "image", "source": {"type": "url", "value": url}},
            {"type": "document", "source": inline, "metadata": {"filename": "receipt.pdf"}},
            {"type": "audio", "source": inline},
            {"type": "image", "source": {"type": "file", "value": "file-of-another"}},
        ]
    )
    sent = str(fleet.model.requests[-1].body)
    assert "data:image/png;base64,cGhvdG8=" in sent and "data:application/pdf;base64,cGRm" in sent
    assert "receipt.pdf" in sent and "file-of-another" not in sent
    assert len(chat.custom("runkeel.warning")) == 2
    assert [part["type"] for part in chat.texts[0]] == ["text", "image", "document"]


async def test_any_text_stays_text(chat_as):
    text = 'line\n\ndata: {"type": "RUN_ERROR"}\r\n\u2028 \x00 \N{WATER WAVE} \ud83c'
    chat = chat_as("alice")
    assert await chat.say(text) == "success"
    assert chat.texts[0] == text and len(chat.texts) == 2


async def test_a_bad_request_is_refused_before_any_event(chat_as):
    address = [{"type": "image", "source": {"type": "url", "value": "http://127.0.0.1/photo"}}]
    refusals = [
        (chat_as(None).write("hello"), 401, "unauthorized"),
        (chat_as("alice", agent="clerk"), 403, "not_allowed"),
        (chat_as("alice", agent="absent").write("hello"), 404, "unknown_agent"),
        (chat_as("auditor").write("hello"), 403, "not_allowed"),
        (chat_as("alice").write(address), 403, "not_allowed"),
        (chat_as("alice").write(" "), 422, "invalid_request"),
        (chat_as("alice").write(7), 422, "invalid_request"),
        (chat_as("alice", thread_id="\n"), 422, "invalid_request"),
    ]
    for chat, status, code in refusals:
        assert error_of(await chat.post()) == (status, code)


@pytest.mark.slow
async def test_a_stream_counts_against_its_users_limit_until_it_is_dropped(chat_as, fleet):
    async with gateway_with(fleet.users_file, fleet.client, max_streams_per_user=1) as url:
        chat, other = chat_as("alice", url).write("pause"), chat_as("alice", url, thread_id="other")
        async with chat.reading() as events:
            await anext(events)
            assert error_of(await other.post()) == (429, "too_many_streams")

        async def is_let_in():
            return (await other.post()).is_success

        await eventually(is_let_in)


@pytest.mark.slow
async def test_a_message_waits_for_a_worker_whose_refusal_then_comes_as_an_event(
    chat_as, fleet, sqlite_url
):
    where = {"database_url": sqlite_url}
    async with (
        Client(**where) as client,
        gateway_with(fleet.users_file, client, confirm_seconds=0.01) as url,
    ):
        served = chat_as("alice", url).write("early")
        refused = chat_as("alice", url, agent="absent", thread_id="other").write("early")
        async with served.reading() as events, refused.reading() as refusal:
            await served.read_until(events, lambda: served.of_type("MESSAGES_SNAPSHOT"))
            await anext(refusal)
            assert served.texts == ["early"]
            async with Worker(agents.AGENTS, grace_seconds=0, **where):
                assert await served.read_to_end(events) == "success"
                assert await refused.read_to_end(refusal) == "unknown_agent"
    assert served.texts == ["early", "You said: early"]
    assert "clerk" not in str(refused.events)
