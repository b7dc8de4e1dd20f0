"""The tools with which a model writes a plan, judges its items and replans."""

from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from runkeel.core.calls import Call
from runkeel.core.entries import Entry, PlanChanged, PlanItem, RunStopping
from runkeel.core.jsontext import Json
from runkeel.core.rules import Rules
from runkeel.core.run import Run
from runkeel.definitions.builtins import local_tool
from runkeel.definitions.context import ToolError
from runkeel.definitions.tool import Tool

INSTRUCTIONS = (
    "First call write_plan. Then take its items in order: think, act with your tools, and call "
    "judge_item with what you observed. If an item fails, call write_plan again with the items "
    "that are still needed. Answer only when no item is open."
)
# What may be called before there is a plan.
BEFORE_PLAN = ("write_plan", "ask", "give_up", "remember")

Line = Annotated[str, Field(min_length=1, max_length=500)]


def plan_tools(max_replans: int) -> list[Tool]:
    def write_plan(items: Annotated[list[Line], Field(min_length=1, max_length=30)]) -> None:
        """Write the plan, or replace its open items. Items that were judged are kept.

        Args:
            items: What is still to do, in order.
        """

    def write(run: Run, call: Call, rules: Rules, args: Json) -> list[Entry]:
        plan = run.notes.plan
        judged = [item for item in plan or () if item.status != "open"]
        if plan is not None and run.notes.replans >= max_replans:
            why = f"the plan was rewritten {max_replans} times, which is the limit"
            failures = [item.judgement or "" for item in judged if item.status == "failed"]
            return [
                call.finish("invalid", f"Error: {why}."),
                RunStopping(code="gave_up", message="; ".join([why, *failures[-1:]])),
            ]
        items = judged + [PlanItem(title=title, status="open") for title in args["items"]]
        changed = PlanChanged(items=items, replan=plan is not None)
        return [changed, call.finish("done", describe(items))]

    def judge_item(number: int, status: Literal["done", "failed"], judgement: Line) -> None:
        """Judge the result of one item of the plan.

        Args:
            number: The item's number.
            judgement: What you observed, and why it does or does not complete the item.
        """

    def judge(run: Run, call: Call, rules: Rules, args: Json) -> list[Entry]:
        items, index = list(run.notes.plan or ()), args["number"] - 1
        if not 0 <= index < len(items) or items[index].status != "open":
            raise ToolError(f"item {args['number']} is not open. The plan is:\n{describe(items)}")
        items[index] = replace(items[index], status=args["status"], judgement=args["judgement"])
        told = f"Item {args['number']} is {args['status']}."
        return [PlanChanged(items=items), call.finish("done", told)]

    return [local_tool(write_plan, write), local_tool(judge_item, judge)]


def describe(items: list[PlanItem]) -> str:
    return "\n".join(
        f"{number}. [{item.status}] {item.title}" for number, item in enumerate(items, 1)
    )
