"""A support chat for the tests of turns: its model, and what that model was shown."""

from datetime import UTC, datetime, timedelta

from runkeel.testing import Call

DAY = timedelta(days=1)


def obliging(conversation):
    """Make the call that the input names, if it names one, and then answer."""
    calls = {
        "refund": Call("pay", cents=900),
        "ask me": Call("ask", question="Which order?"),
        "delegate": Call("clerk", task="refund"),
    }
    return "ok" if conversation.results else calls.get(conversation.input, "ok")


async def say(harness, text, **options):
    """Take a turn of the session, under the text as its id, and return it once all is idle."""
    return await harness.run(text, **{"session_id": "chat", "run_id": id_of(text)} | options)


async def send(client, text, **options):
    """Do as `say` does, without waiting."""
    return await client.submit("agent", text, session_id="chat", run_id=id_of(text), **options)


def id_of(text):
    return text.replace(" ", "-")[:40]


def shown(harness, role="user"):
    """Return the text of one role's messages in the model's latest request."""
    return [each["content"] for each in harness.model.requests[-1].messages if each["role"] == role]


def in_days(days):
    return datetime.now(UTC) + days * DAY
