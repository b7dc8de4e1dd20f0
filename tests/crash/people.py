"""What approvers and operators send."""

from tests.crash.plans import ASKED_CENTS, EDITED_CENTS


def decisions(plan, asked):
    """Return the `decide` commands for an `approval.requested`, as the plan wishes."""
    named = {name: asked[name] for name in ("tenant", "run_id", "approval_id")}
    yes, no = named | {"verdict": "approve", "by": "a"}, named | {"verdict": "reject", "by": "b"}
    edit = yes | {"arguments": asked["arguments"] | {"cents": EDITED_CENTS}}
    wish = plan.wishes[asked["arguments"]["ref"]]
    if asked.get("quorum", 1) > 1:
        second, third = yes | {"by": "b"}, yes | {"by": "c"}
        if asked["arguments"]["cents"] != ASKED_CENTS:  # Its editor's yes is already in.
            return [yes, third]
        return {
            "approve": [yes, yes, second],
            "reject": [yes, yes, no],
            "edit": [second, edit, third],
            "disagree": [yes, no, third],
        }[wish]
    return {
        "approve": [yes, yes],
        "dither": [yes],  # Sent at about the time of the expiry.
        "reject": [no],
        "edit": [edit],
        "disagree": [no, yes] if len(plan.calls) % 2 else [yes, no],
        "ignore": [],
    }[wish]


def resolution(unknown, log):
    """Return the `resolve` for an `outcome.unknown`, from a look at the tools' log."""
    body = {name: unknown[name] for name in ("tenant", "run_id", "call_id")} | {"by": "operator"}
    for line in log:
        if line["ref"] == unknown["arguments"]["ref"]:
            return body | {"outcome": "done", "result": line["receipt"]}
    return body | {"outcome": "retry"}
