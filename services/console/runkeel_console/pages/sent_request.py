"""What a model was sent in one step of a run."""

import json
import re
from typing import Any, NamedTuple

from starlette.responses import Response

from runkeel.core.jsontext import Json
from runkeel.evaluation.sent_requests import NotKnown, SentRequests
from runkeel_console.context import PageContext, not_found
from runkeel_console.rendering import file_response

# The download has all that the page leaves out.
MOST_MESSAGES = 200
_MOST_CHARACTERS = 20_000
_DATA_URL_CHARACTERS = 80

_NUMBER = re.compile(r"[0-9]{1,9}")


class ShownMessage(NamedTuple):
    """One item of a request's list."""

    label: str
    text: str
    other_fields: Json


class ShownBody(NamedTuple):
    """A request's body in the parts that a person looks for, whichever API it is of."""

    instructions: str
    messages: list[ShownMessage]
    messages_left_out: int
    tools: list[tuple[str, Json]]  # Each after its name.
    settings: Json


async def show_request(ctx: PageContext) -> Response:
    step, attempt = _number(ctx, "step"), _number(ctx, "attempt")
    step = 1 if step is None else step
    requests, sent, problem = None, None, None
    async with ctx.snapshot() as connection:
        row = await ctx.find_run(connection)
        try:
            requests = await SentRequests.of_run(connection, row)
            call = requests.find(step, attempt)
            sent = await requests.read(call, may_show_context=ctx.user.is_approver)
        except NotKnown as error:
            problem = str(error)
    if sent and ctx.query("download"):
        return file_response(sent.body, f"request-{sent.call.step}.json")
    page = await ctx.render(
        "request.html",
        named={"tenant": row.tenant, "id": row.run_id},
        step=step,
        last_step=requests.calls[-1].step if requests and requests.calls else 0,
        attempts=requests.calls_of(step) if requests else [],
        sent=sent,
        body=_as_shown(sent.body) if sent else None,
        problem=problem,
    )
    page.status_code = 200 if sent else 404
    return page


def _number(ctx: PageContext, name: str) -> int | None:
    text = ctx.query(name)
    if text is not None and not _NUMBER.fullmatch(text):
        raise not_found(name)
    return None if text is None else int(text)


def _as_shown(content: bytes) -> ShownBody:
    body = _shortened(json.loads(content))
    items = body.pop("messages" if "messages" in body else "input")
    instructions = body.pop("instructions", "")
    if items and items[0].get("role") == "system":
        instructions = items.pop(0)["content"]
    tools = body.pop("tools", [])
    return ShownBody(
        instructions=instructions,
        messages=[_as_message(item) for item in items[-MOST_MESSAGES:]],
        messages_left_out=max(len(items) - MOST_MESSAGES, 0),
        tools=[(tool.get("function", tool).get("name") or tool["type"], tool) for tool in tools],
        settings=body,
    )


def _as_message(item: Json) -> ShownMessage:
    label = item.pop("role", None) or item.pop("type", "item")
    text_field = "output" if "output" in item else "content"
    text = item.pop(text_field) if isinstance(item.get(text_field), str) else ""
    parts = item.get("content")
    if isinstance(parts, list) and parts and isinstance(parts[0], dict) and "text" in parts[0]:
        text, item["content"] = str(parts[0]["text"]), parts[1:]  # Attachments follow the text.
    other_fields = {name: value for name, value in item.items() if value not in (None, [])}
    return ShownMessage(str(label), text, other_fields)


def _shortened(value: Any) -> Any:
    """Return JSON with its attachments and its very long texts cut."""
    if isinstance(value, dict):
        return {name: _shortened(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_shortened(item) for item in value]
    if not isinstance(value, str):
        return value
    is_attachment = value.startswith("data:") and ";base64," in value[:_DATA_URL_CHARACTERS]
    most = _DATA_URL_CHARACTERS if is_attachment else _MOST_CHARACTERS
    if len(value) <= most:
        return value
    return f"{value[:most]}… [{len(value) - most:,} more characters are in the download]"
