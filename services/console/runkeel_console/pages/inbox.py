"""The inbox: what waits for a person, and that person's decision."""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from runkeel.core.jsontext import Json
from runkeel.errors import RunkeelError
from runkeel.reports.replies import reply_to
from runkeel.reports.story import story
from runkeel.store import listings
from runkeel_console import fields
from runkeel_console.desk import Desk, Notice, not_found
from runkeel_console.rendering import address, see

PAGE_SIZE = 30
_A_WAIT = "approval, question or unknown outcome"


async def inbox(desk: Desk) -> Response:
    return await _show(desk, None)


async def one(desk: Desk) -> Response:
    return await _show(desk, await _find(desk))


async def settle(desk: Desk) -> Response:
    wait = await _find(desk)
    notice: Notice | None
    try:
        said = _said(wait, desk.form)
    except RunkeelError as error:
        notice = Notice(422, "Nothing was sent.", str(error))
    else:
        notice = await desk.send(*reply_to(wait, desk.user.name, said))
    if notice is None:
        return see(address("/wait", tenant=wait["tenant"], id=wait["id"], sent="1"))
    return await _show(desk, await _find(desk), notice)


def _said(wait: Json, form: dict[str, str]) -> Json:
    choice, comment = form.get("choice"), form.get("comment", "").strip() or None
    match wait["topic"], choice:
        case "approval", "approve" | "reject":
            return {"verdict": choice, "comment": comment}
        case "approval", "edit":
            edit = fields.read_arguments(wait["arguments"], form)
            return {"verdict": "approve", "comment": comment, "arguments": edit}
        case "question", "answer":
            return {"answer": fields.read_answer(wait["schema"], form)}
        case "unknown", "done" | "retry" | "failed":
            return {"outcome": choice, "result": None if choice == "retry" else comment}
    raise HTTPException(400, "The form does not say what you chose.")


async def _find(desk: Desk) -> Json:
    tenant, wait_id = desk.named(_A_WAIT)
    async with desk.read() as connection:
        found = await listings.waits(connection, [tenant], settled=None, wait_id=wait_id)
    if not found.items:
        raise not_found(_A_WAIT)
    return found.items[0]


async def _show(desk: Desk, chosen: Json | None, notice: Notice | None = None) -> Response:
    after = desk.query("after")
    async with desk.read() as connection:
        listed = await listings.waits(connection, desk.user.tenants, after=after, limit=PAGE_SIZE)
        wait = chosen or next(iter(listed.items), None)
        asker = wait and (wait["child_run_id"] or wait["run_id"])
        run = await story(connection, wait["tenant"], asker) if wait and asker else None
    values: Json = {"listed": listed, "after": after, "wait": wait, "chosen": chosen is not None}
    if wait:
        editing = wait["topic"] == "approval" and desk.query("edit") is not None
        values |= {
            "run": run,
            "before": _before(run["timeline"] if run else [], wait["id"]),
            "editing": editing,
            "fields": _fields(wait),
            # The page follows this wait by name: another must never slide under the pointer.
            "source": address(
                "/wait",
                tenant=wait["tenant"],
                id=wait["id"],
                after=after,
                sent=desk.query("sent"),
            ),
        }
    return await desk.page("inbox.html", notice, **values)


def _fields(wait: Json) -> list[fields.Field]:
    if wait["topic"] == "question":
        return fields.answer_fields(wait["schema"])
    return fields.argument_fields(wait["arguments"] or {})


def _before(timeline: list[Json], wait_id: str) -> list[Json]:
    """What led to a wait: the moments up to it, less the call itself."""
    for index, asked in enumerate(timeline):
        if asked.get("wait_id") == wait_id:
            own = ("call", asked["call"])
            return [m for m in timeline[:index] if (m["kind"], m.get("call")) != own]
    return []
