"""The judge's rules about calls that need several people. They go by what people sent."""

from decimal import Decimal

from tests.promises.designs import APPROVERS, LARGE
from tests.promises.history import History
from tests.promises.records import Began, CallName, Json


def a_gated_call_has_its_quorum(history):
    for began, before in history.first_attempts():
        if asked := approvals_of(began.call, before):
            people = _said_yes(asked[-1], before, history)
            if len(_who_counts(people, began, before)) < _quorum(began, before):
                yield f"{began.call} ran with {began.amount} on the word of {sorted(people)}"


def running_again_has_its_quorum(history):
    for began, before in history.moments(Began):
        unknowns = [w for w in before.heard("outcome.unknown") if before.call_in(w) == began.call]
        if not (unknowns and approvals_of(began.call, before)):
            continue
        call_id = unknowns[-1]["call_id"]
        verdict = next(
            (w for w in history.heard("outcome.resolved") if w["call_id"] == call_id), {}
        )
        # Any later attempt only carries on with this one, under the terms that it had.
        is_the_next_attempt = call_id not in (
            w["call_id"] for w in before.heard("outcome.resolved")
        )
        if verdict.get("by") and is_the_next_attempt:
            people = {
                sent["by"]
                for sent in before.sent("resolve")
                if (sent["call_id"], sent["outcome"]) == (call_id, "retry")
            }
            if len(_who_counts(people, began, before)) < _quorum(began, before):
                yield f"{began.call} ran again on the word of {sorted(people)}"


def approvals_of(call: CallName, before: History) -> list[Json]:
    asked = before.heard("approval.requested")
    return [each for each in asked if each.get("arguments") and before.call_in(each) == call]


def _said_yes(asked: Json, before: History, history: History) -> set[str]:
    """Return who has said yes to what an approval ended with, in it or by the edit that made it."""
    decisions = {each["command_id"]: each for each in before.sent("decide")}
    people = set()
    for verdict in history.heard("approval.decided"):
        decision = decisions.get(verdict.get("command_id"))
        if verdict.get("next_approval_id") == asked["approval_id"]:
            people.add(decision["by"])
        elif verdict["approval_id"] == asked["approval_id"] and _changes(decision, asked):
            return {decision["by"]}
    return people | {
        each["by"]
        for each in decisions.values()
        if (each["approval_id"], each["verdict"]) == (asked["approval_id"], "approve")
        and not _changes(each, asked)
    }


def _changes(decision: Json | None, asked: Json) -> bool:
    def gist(arguments):
        address = (arguments.get("options") or {}).get("address") or {}
        return Decimal(str(arguments["amount"])), address.get("floor"), address.get("flor")

    edit = (decision or {}).get("arguments")
    return edit is not None and gist(edit) != gist(asked["arguments"])


def _who_counts(people: set[str], began: Began, before: History) -> set[str]:
    hooks = before.design.tool(began.call.tool).hooks
    if hooks.gate != "never" and hooks.approvers != "anyone":
        people = people & set(APPROVERS)
    return people - {before.request(began.call.job).get("requested_by")}


def _quorum(began: Began, before: History) -> int:
    hooks = before.design.tool(began.call.tool).hooks
    size = "large" if began.amount > LARGE else "small"
    return 2 if hooks.gate != "never" and hooks.quorum in ("two", f"two if {size}") else 1
