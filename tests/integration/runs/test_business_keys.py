"""Which calls have one business key, and which idempotency key each of them is given."""

import json
from datetime import datetime
from decimal import Decimal

import pytest
from sqlalchemy import insert

from runkeel import ToolContext, ToolError, tool
from runkeel.core.jsontext import digest
from runkeel.store import tables
from runkeel.testing import Call
from tests.support.agents import agent, tool_results
from tests.support.databases import database_of


def as_told(conversation):
    """The input is the JSON of the arguments for `act`."""
    return "ok" if conversation.results else Call("act", conversation.input)


def acting_on(annotation, done):
    def act(value):
        """Act."""
        done.append(value)
        return "done"

    act.__annotations__["value"] = annotation
    return agent(tool(act, key=lambda ctx, args: ("invoice", args["value"])))


@pytest.mark.parametrize(
    ("annotation", "first", "second", "outcome"),
    [
        (Decimal, 100, "100.00", "reused"),
        (Decimal, "0.10", "1E-1", "reused"),
        (Decimal, "100.01", "100.010000000000000000000000000001", "done"),
        (datetime, "2030-01-31T09:00:00Z", "2030-01-31T10:00:00+01:00", "reused"),
        (datetime, "2030-01-31T09:00:00Z", "2030-01-31T09:00:00", "done"),
        (set[int], [1, 2], [2, 1], "reused"),
        (str, "100", "100.00", "done"),
        (str, "caf\u00e9", "cafe\u0301", "done"),
    ],
)
async def test_values_are_one_key_exactly_if_they_are_equal_in_python(
    start_on_sqlite, annotation, first, second, outcome
):
    harness = await start_on_sqlite(acting_on(annotation, done := []), as_told)
    await harness.run(json.dumps({"value": first}))
    run = await harness.run(json.dumps({"value": second}))
    assert run.effects[0].outcome == outcome
    assert len(done) == (1 if outcome == "reused" else 2)


@pytest.mark.parametrize(("result", "status"), [('"paid then"', "completed"), (None, "waiting")])
async def test_a_key_that_the_first_release_stored_matches_in_its_own_spelling(
    start, result, status
):
    harness = await start(acting_on(Decimal, done := []), as_told)
    old_row = {
        "tenant": "default",
        "tool": "act",
        "key": digest(["invoice", "100.00"])[:32],
        "arguments_hash": digest({"value": "100.00"}),
        "run": 999,
        "call": "1.1",
        "result": result,
    }
    async with database_of(harness).transaction() as connection:
        await connection.execute(insert(tables.keys), old_row)
    run = await harness.run('{"value": "100.00"}')
    assert (run.status, done) == (status, [])


async def test_each_call_after_a_definite_failure_gets_a_new_idempotency_key(start):
    keys = []

    @tool(effect="idempotent", key=lambda ctx, args: "order")
    async def act(ctx: ToolContext, card: str) -> str:
        """Charge a card."""
        keys.append(ctx.idempotency_key)
        if card == "empty":
            raise ToolError("declined")
        if keys.count(ctx.idempotency_key) == 1:
            raise ConnectionResetError
        return "charged"

    harness = await start(agent(act), as_told)
    for card in ("empty", "empty", "good", "good"):
        await harness.run(json.dumps({"card": card}))
    first, second, third, third_again = keys
    assert len({first, second, third}) == 3 and third_again == third
    assert first == digest(["default", "act", digest("order")[:32]])[:32]  # As it always was.
    assert tool_results(harness) == ["charged"]
