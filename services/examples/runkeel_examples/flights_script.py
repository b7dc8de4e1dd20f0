"""A scripted stand-in for the `flights` model.

It reads earlier turns only through the summary of the state, as `conversation.notes`.
"""

import re
from datetime import date, datetime
from typing import Any, get_args

from runkeel.testing import Call, Conversation
from runkeel_examples.flights_timetable import Airline
from runkeel_examples.turn import FinishedCall, calls_of

REQUESTS = [
    "I am flying from London.",
    "To New York.",
    "On 15 March.",
    "Find flights.",
    "Take PA220.",
    "Book it for traveller@example.com.",
    "Pay for it.",
]
ANSWERS: list[str] = []

FACTS = {
    "origin": r"\b[Ff]rom ([A-Z][a-z]+(?: [A-Z][a-z]+)?)",
    "destination": r"\b[Tt]o ([A-Z][a-z]+(?: [A-Z][a-z]+)?)",
    "departure_date": r"(?<!ack )\b[Oo]n (\d{1,2} [A-Z][a-z]+)",
    "return_date": r"\b[Bb]ack on (\d{1,2} [A-Z][a-z]+)",
    "airline": f"({'|'.join(get_args(Airline))})",
    "budget_usd": r"(\d+) dollars",
    "user": r"([\w.+-]+@[\w.-]+\w)",
}
REQUESTED_TOOLS = {
    "search_flights": r"(?i)\b(?:find|search)\b",
    "select_flight": r"\b(?P<number>[A-Z]{2}\d{3})\b",
    "book": r"(?i)\bbook\b",
    "pay": r"(?i)\bpay\b",
}
QUESTIONS = {
    "origin": "Where do you fly from?",
    "destination": "Where do you fly to?",
    "departure_date": "On which day do you leave?",
}


def script(conversation: Conversation) -> Call | str:
    """Record the facts that the user gave, do what they asked, or ask for a missing fact."""
    said, calls = conversation.input, calls_of(conversation)
    made = {call.tool: call for call in calls}
    known = dict(re.findall(r"^- (\w+): (.*)$", conversation.notes, re.MULTILINE))
    if calls and calls[-1].failed:
        return f"That did not work: {calls[-1].result.removeprefix('Error: ')}"

    facts = {name: found[1] for name, rule in FACTS.items() if (found := re.search(rule, said))}
    if facts and "remember" not in made:
        dates = [name for name in facts if name.endswith("_date")]
        if dates and "today" not in made:
            return Call("today")
        for name in dates:
            facts[name] = next_date(facts[name], date.fromisoformat(made["today"].result))
        return Call("remember", **facts)

    for tool, rule in REQUESTED_TOOLS.items():
        if (order := re.search(rule, said)) and tool not in made:
            if tool not in conversation.tools:
                return f"I cannot do that while the booking is {known['status']}."
            return Call(tool, **order.groupdict())
    if calls and calls[-1].tool in REQUESTED_TOOLS:
        return describe_result(calls[-1])

    missing = next((name for name in QUESTIONS if name not in known), None)
    if missing and known.get("last_asked") != missing:
        return Call("remember", last_asked=missing)
    if missing and calls and "last_asked" in calls[-1].arguments:
        return QUESTIONS[missing]
    return "Noted." if facts else "The script found nothing it knows in that."


def next_date(day_and_month: str, today: date) -> str:
    """Return the next date such as "15 March", or the words unchanged for `remember` to refuse."""
    for year in range(today.year, today.year + 5):
        try:
            day = datetime.strptime(f"{day_and_month} {year}", "%d %B %Y").date()
        except ValueError:
            continue
        if day > today:
            return day.isoformat()
    return day_and_month


def describe_result(call: FinishedCall) -> str:
    if call.tool == "search_flights":
        return "\n".join(map(describe_flight, call.value)) or "No flight fits."
    if call.tool == "select_flight" and call.result.startswith("{"):
        return f"Selected {describe_flight(call.value)}."
    return call.result


def describe_flight(flight: dict[str, Any]) -> str:
    return "{number}, {airline}, {departs_on} at {departs_at:.5}, ${price_usd}".format(**flight)
