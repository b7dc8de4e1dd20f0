"""The judge's rules about guards and approvals, which go by what a call's hooks must have seen."""

from decimal import Decimal

from tests.promises import quorum_rules
from tests.promises.designs import APPROVERS, CHECK_LIMIT, EDITED_OPTIONS, GATE_LIMIT
from tests.promises.history import History
from tests.promises.records import Asked, Began, CallName, Json


def no_call_passes_its_check(history):
    for began, before in history.first_attempts():
        total = _total_with(began, before, history)
        if before.design.tool(began.call.tool).hooks.check and total > CHECK_LIMIT:
            yield f"{began.call} brought the total to {total}, where check allows {CHECK_LIMIT}"


def no_call_runs_while_unavailable(history):
    for began, before in history.first_attempts():
        if before.design.tool(began.call.tool).hooks.once:
            for effect in _seen_by(began, "state", before, history):
                if effect.call.tool == began.call.tool:
                    yield f"{began.call} ran, though {effect.call} had used the tool up"


def a_gated_call_has_a_yes(history):
    for began, before in history.first_attempts():
        if _is_gated(began, before, history) and not _yeses(began.call, before, history):
            total = _total_with(began, before, history)
            yield f"{began.call} brought the total to {total} with no yes"


def only_an_approver_says_yes(history):
    for began, before in history.first_attempts():
        hooks = before.design.tool(began.call.tool).hooks
        people = {decision["by"] for _, decision in _yeses(began.call, before, history)[-1:]}
        is_gated = _is_gated(began, before, history)
        if is_gated and hooks.approvers != "anyone" and people - set(APPROVERS):
            yield f"{began.call} ran on the word of {people}"


def a_tool_gets_what_was_asked_and_shown(history):
    for began, before in history.moments(Began):
        asked = next((each for each in before.all(Asked) if each.call == began.call), None)
        if asked is None:
            yield f"the model never asked for {began.call}"
            continue
        amount, options = asked.amount, asked.options
        # A deploy voids an earlier yes with its edit, and the model's arguments are shown again.
        for shown, decision in _yeses(began.call, before, history)[-1:]:
            meant = decision.get("arguments", shown)
            amount = Decimal(str(meant["amount"]))
            first_shown = quorum_rules.approvals_of(began.call, before)[0]["arguments"]
            if meant.get("options") != shown.get("options"):
                options = meant.get("options")
            elif shown.get("options") != first_shown.get("options"):  # An earlier edit's.
                options = EDITED_OPTIONS
        if (began.amount, began.options) != (amount, options):
            yield f"{began.call} got {began.amount} and {began.options}, not {amount} and {options}"


def _is_gated(began: Began, before: History, history: History) -> bool:
    gate = before.design.tool(began.call.tool).hooks.gate
    if gate == "over the limit":
        return _total_with(began, before, history) > GATE_LIMIT
    return gate == "always"


def _yeses(call: CallName, before: History, history: History) -> list[tuple[Json, Json]]:
    """Return each yes to a call that took effect: the arguments shown, and the `decide`."""
    shown = {
        asked["approval_id"]: asked["arguments"]
        for asked in before.heard("approval.requested")
        if asked.get("arguments") and before.call_in(asked) == call
    }
    counted = {
        decided.get("command_id")
        for decided in history.heard("approval.decided")
        if decided["verdict"] == "approve"
    }
    return [
        (shown[decision["approval_id"]], decision)
        for decision in before.sent("decide")
        if decision["verdict"] == "approve"
        and decision["approval_id"] in shown
        and decision["command_id"] in counted
    ]


def _total_with(began: Began, before: History, history: History) -> Decimal:
    """Return the least total that a call's guards can have seen, had they been asked last."""
    design = before.design.tool(began.call.tool)
    if design.kind == "read":
        return began.amount
    earlier = _seen_by(began, design.hooks.total_from, before, history)
    return began.amount + sum(effect.amount for effect in earlier)


def _seen_by(began: Began, source: str, before: History, history: History) -> list[Began]:
    """Return the effects that a call's hooks must find in the ledger, the results or the state."""
    job, session = began.call.job, before.session_of(began.call.job)

    def is_seen(effect: Began) -> bool:
        if effect.call.job == job:
            return effect.child == began.child or (source == "ledger" and not began.child)
        return (
            source == "state"
            and not (began.child or effect.child)
            and session is not None
            and session == before.session_of(effect.call.job)
            and effect.call.job not in before.erased_jobs
            and not _is_in_doubt(effect.call, before, history)
        )

    return [effect for effect in before.effects if is_seen(effect)]


def _is_in_doubt(call: CallName, before: History, history: History) -> bool:
    """Return whether runkeel may not have known yet that a call took effect."""
    waits = [w["call_id"] for w in history.heard("outcome.unknown") if history.call_in(w) == call]
    return bool(waits) and waits[-1] not in (w["call_id"] for w in before.heard("outcome.resolved"))
