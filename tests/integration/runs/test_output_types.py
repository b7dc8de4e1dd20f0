"""An agent's `output=`, and a client's, can be any type that pydantic validates."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

import pytest
from pydantic import BaseModel, RootModel
from typing_extensions import TypedDict

from tests.support.agents import agent


@dataclass
class Trip:
    day: date


class Refusal(BaseModel):
    reason: str


class Count(TypedDict):
    value: int


TRIP = Trip(date(2030, 1, 31))


@pytest.mark.parametrize(
    ("output", "answer", "value"),
    [
        (list[Trip], '{"value": [{"day": "2030-01-31"}]}', [TRIP]),
        (list[Trip], '[{"day": "2030-01-31"}]', [TRIP]),
        (Trip, '{"day": "2030-01-31"}', TRIP),
        (Trip | Refusal, '{"value": {"reason": "full"}}', Refusal(reason="full")),
        (Trip | None, '{"value": null}', None),
        (Literal["yes", "no"], '{"value": "no"}', "no"),
        (bool, '{"value": false}', False),
        (Count, '{"value": 3}', {"value": 3}),
        (RootModel[list[int]], "[1]", RootModel[list[int]]([1])),
    ],
)
async def test_the_model_is_asked_for_an_object_and_the_caller_gets_the_type(
    start_on_sqlite, output, answer, value
):
    guarded = []
    typed = agent(output=output, output_guardrails=[lambda ctx, answer: guarded.append(answer)])
    harness = await start_on_sqlite(typed, ["not JSON", answer])
    run = await harness.run("Go.")

    asked = harness.model.requests[0].body["response_format"]["json_schema"]
    assert (asked["schema"]["type"], asked["strict"]) == ("object", True)
    finished = await harness.client.result(run.run_id, output=output)
    assert (finished.status, finished.output, guarded) == ("completed", value, [value])


async def test_str_is_plain_text(start_on_sqlite):
    harness = await start_on_sqlite(agent(output=str), ["Hello."])
    assert (await harness.run("Go.")).output == "Hello."
