"""A scripted stand-in for the `research` and `researcher` models, for wind farms' output."""

import re

from runkeel.testing import Call, Conversation, Reply
from runkeel_examples.turn import FinishedCall, calls_of

REQUESTS = ["How much energy do Northreach and Saltmarsh produce in a year, together?"]
ANSWERS: list[str] = []

OUTPUT, CAPACITY, FACTOR = "annual output", "rated capacity", "capacity factor"
# The ways to a farm's output, in the order in which they are tried, and the facts that each needs.
WAYS = {"Find": [OUTPUT], "Estimate": [CAPACITY, FACTOR]}
ADD_UP, REPORT = "Add up the figures", "Write the report"
FARM = r"(?<=[\w,] )[A-Z][a-z]+"


def script(conversation: Conversation) -> Reply | Call | str:
    """Play whichever of the two agents is asking. Only the lead can write a plan."""
    return lead(conversation) if "write_plan" in conversation.tools else researcher(conversation)


def researcher(conversation: Conversation) -> Call | str:
    """Search once, then quote the document that answers the question, or give up."""
    calls = calls_of(conversation)
    if not calls:
        return Call("search_corpus", query=conversation.input)
    asked = re.fullmatch(r"What is the (.+) of (\w+)\?", conversation.input)
    for document in calls[-1].value:
        if asked and all(words in document["text"] for words in asked.groups()):
            return f"{document['text']} ({document['link']})"
    return Call("give_up", reason=f"No document answers: {conversation.input}")


def lead(conversation: Conversation) -> Reply | Call | str:
    """Write a plan, work on each item and judge it, and plan again when one fails."""
    calls, farms = calls_of(conversation), re.findall(FARM, conversation.input)
    plan = re.findall(r"^(\d+)\. \[(\w+)\] (.+)$", conversation.notes, re.MULTILINE)
    if not farms:
        return Call("give_up", reason="The script knows only the yearly output of named farms.")
    if not plan:
        items = [*(f"Find the output of {farm}" for farm in farms), ADD_UP, REPORT]
        return think("I need each farm's figure, then their sum.", Call("write_plan", items=items))

    to_do = [(int(number), title) for number, status, title in plan if status == "open"]
    if calls[-1].tool == "judge_item" and calls[-1].arguments["status"] == "failed":
        failed = plan[calls[-1].arguments["number"] - 1][2]
        if not failed.startswith("Find"):
            tried = "; ".join(title for _, status, title in plan if status == "failed")
            return Call("give_up", reason=f"No way is left. These failed: {tried}.")
        items = [failed.replace("Find", "Estimate"), *(title for _, title in to_do)]
        thought = "That figure is not published, but a capacity and its factor would give it."
        return think(thought, Call("write_plan", items=items))
    if not to_do:
        return f"They produce {total(calls)} a year. The sources are in report.md."

    number, title = to_do[0]
    planning = [
        index for index, call in enumerate(calls) if call.tool in ("write_plan", "judge_item")
    ]
    if observed := calls[planning[-1] + 1 :]:
        status = "failed" if any(call.failed for call in observed) else "done"
        judgement = " ".join(call.result.strip() for call in observed)[:500]
        return Call("judge_item", number=number, status=status, judgement=judgement)
    return work_on(title, farms, calls)


def work_on(title: str, farms: list[str], calls: list[FinishedCall]) -> Reply:
    """Return the calls that carry out the plan's item with this title."""
    facts = {
        call.arguments["task"]: call.result
        for call in calls
        if call.tool == "researcher" and not call.failed
    }
    terms = " + ".join(gigawatt_hours(farm, facts) for farm in farms if title in (ADD_UP, REPORT))
    if title == ADD_UP:
        code = f"total = {terms}\nprint(round(total, 1), 'GWh')"
        return think("I have every figure.", Call("run_python", code=code))
    if title == REPORT:
        sources = "".join(f"- {fact}\n" for fact in facts.values())
        text = f"# Yearly output: {', '.join(farms)}\n\n{terms} = {total(calls)}\n\n{sources}"
        return think("The sum is known.", Call("write_file", path="report.md", content=text))
    way, *_, farm = title.split()
    asks = [Call("researcher", task=question(fact, farm)) for fact in WAYS[way]]
    return think(f"I need the {' and the '.join(WAYS[way])} of {farm}.", *asks)


def gigawatt_hours(farm: str, facts: dict[str, str]) -> str:
    """Return a Python expression for a farm's yearly output, from the facts that were found."""

    def figure(fact: str, unit: str) -> str:
        return str(re.findall(rf"([\d.]+) {unit}", facts[question(fact, farm)])[0])

    if question(OUTPUT, farm) in facts:
        return figure(OUTPUT, "GWh")
    return f"{figure(CAPACITY, 'MW')} * {figure(FACTOR, 'percent')} / 100 * 8760 / 1000"


def total(calls: list[FinishedCall]) -> str:
    """Return the sum that the sandbox printed."""
    return next(call.result.strip() for call in calls if call.tool == "run_python")


def question(fact: str, farm: str) -> str:
    return f"What is the {fact} of {farm}?"


def think(thought: str, *calls: Call) -> Reply:
    """Return a reply that gives its reason before its calls."""
    return Reply(text=thought, calls=calls)
