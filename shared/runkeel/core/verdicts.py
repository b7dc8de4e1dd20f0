"""How a wait for a person ends, and what the model is then told."""

from runkeel.core.calls import Call
from runkeel.core.entries import Entry, WaitSettled
from runkeel.core.jsontext import Json, as_text, digest

# For each command that ends a wait: the field that names the wait, and the wait's topic.
TARGETS = {
    "decide": ("approval_id", "approval"),
    "answer": ("question_id", "question"),
    "resolve": ("call_id", "unknown"),
}


def decision_digest(body: Json) -> str:
    """Equal for a command and its repeat."""
    names = ("verdict", "arguments", "answer", "outcome", "result", "by")
    return digest([body.get(name) for name in names])[:32]


def settlement(call: str, wait: str, body: Json) -> WaitSettled:
    verdict = body.get("verdict") or body.get("outcome") or "answered"
    given: Json = {name: body.get(name) for name in ("by", "comment", "command_id", "signature")}
    return WaitSettled(call=call, wait=wait, verdict=verdict, digest=decision_digest(body), **given)


def settle(call: Call, body: Json) -> list[Entry]:
    """The entries for a valid `decide`, `answer` or `resolve`."""
    assert call.wait is not None
    settled = settlement(call.id, call.wait.wait, body)
    match settled.verdict:
        case "reject":
            why = f" Their comment: {settled.comment}" if settled.comment else ""
            return [settled, call.resulted("rejected", f"Not run: a person rejected this.{why}")]
        case "answered":
            return [settled, call.resulted("done", as_text(body["answer"]))]
        case "done":
            return [settled, call.resulted("done", resolved_text(body))]
        case "failed":
            why = f" {as_text(body['result'])}" if "result" in body else ""
            return [settled, call.resulted("failed", f"Error: this did not take effect.{why}")]
    return [settled]


def resolved_text(body: Json) -> str:
    return as_text(body.get("result", "Done: a person confirmed that this took effect."))


def expire(call: Call) -> list[Entry]:
    assert call.wait is not None
    told = "Nobody answered in time."
    if call.wait.topic == "approval":
        told = "Not run: the request for approval expired."
    settled = WaitSettled(call=call.id, wait=call.wait.wait, verdict="expired")
    return [settled, call.resulted("expired", told)]


def withdraw(call: Call, why: str) -> WaitSettled:
    assert call.wait is not None
    return WaitSettled(call=call.id, wait=call.wait.wait, verdict="withdrawn", comment=why)


def already(verdict: str, by: str | None) -> str:
    return f"it was already settled ({verdict}{f', by {by}' if by else ''})"
