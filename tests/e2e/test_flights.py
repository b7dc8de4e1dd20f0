import pytest

from runkeel import Client
from runkeel.testing import Call, Harness, ScriptedModel
from runkeel_examples.flights import flights
from runkeel_examples.flights_script import QUESTIONS, REQUESTS, script
from tests.support.forks import ForkedWorker
from tests.support.workers import PATIENCE

TRIP = "Find flights from London to New York on 15 March for traveller@example.com."


async def test_facts_outlive_a_crash_between_every_two_runs_and_nothing_is_asked_twice(tmp_path):
    where = {"database_url": f"sqlite:///{tmp_path}/runkeel.db"}
    model, answers = ScriptedModel(script), []
    with model.serve() as url:
        worker = ForkedWorker("runkeel_examples.flights", model_url=url, **where)
        async with Client(**where) as client:
            for request in REQUESTS[:4]:
                with worker:
                    run = await client.run("flights", request, session_id="s", timeout=PATIENCE)
                answers.append(run.output)

    assert answers[:3] == [QUESTIONS["destination"], QUESTIONS["departure_date"], "Noted."]
    assert [line[:5] for line in answers[3].splitlines()] == ["PA220", "GA101", "TL305"]
    notes = model.requests[-1].notes
    assert "origin: London" in notes and "-03-15" in notes and "status: searching" in notes
    assert "PA220" not in notes and "return_date" not in notes


@pytest.fixture
async def harness():
    model = ScriptedModel(script)
    async with Harness(flights, model) as harness:
        harness.model = model
        yield harness


async def test_the_status_moves_in_order_and_book_is_offered_only_once_a_flight_is_selected(
    harness,
):
    seen = []
    for request in REQUESTS:
        run = await harness.run(request, session_id="s")
        seen.append((run.state["status"], "book" in harness.model.requests[-1].tools))
        await harness.restart()
    assert seen == [("new", False)] * 3 + [
        ("searching", False),
        ("selected", True),
        ("pending_payment", False),
        ("pending_payment", False),
    ]
    assert "PA220, London to New York" in run.approvals[0].summary
    assert (await harness.approve(run)).state["status"] == "confirmed"


async def test_a_question_that_was_ignored_is_not_asked_again(harness):
    said = ["From London.", "On 15 March.", "Up to 600 dollars.", "Find flights."]
    answers = [(await harness.run(request, session_id="s")).output for request in said]
    assert answers[:3] == [QUESTIONS["destination"], "Noted.", "Noted."]
    assert answers[3].endswith("missing: destination")


async def test_a_flight_that_no_longer_fits_the_trip_cannot_be_booked(harness):
    for request in (TRIP, "Take PA220.", "Make that to Paris.", "Book it."):
        run = await harness.run(request, session_id="s")
    assert "search again" in run.output and run.state["status"] == "selected"


async def test_an_unknown_field_a_bad_value_and_a_call_out_of_turn_are_refused():
    refused = {
        "'seat' cannot be set": Call("remember", seat="4A"),
        "'status' cannot be set": Call("remember", status="confirmed"),
        "origin: Input should be 'London'": Call("remember", origin="Atlantis"),
        "are the same": Call("remember", origin="Paris", destination="Paris"),
        "missing: origin, destination, departure_date": Call("search_flights"),
        "book is not available": Call("book"),
    }
    model = ScriptedModel([list(refused.values()), "Sorry."])
    async with Harness(flights, model) as harness:
        run = await harness.run("Hello", session_id="s")
    for cause, told in zip(refused, model.requests[-1].results, strict=True):
        assert cause in told
    assert {name: value for name, value in run.state.items() if value} == {"status": "new"}
