"""The stop button: the pauses in force, those that have ended, and `pause` and `resume`."""

from http import HTTPStatus

from starlette.exceptions import HTTPException
from starlette.responses import Response

from runkeel.client.pauses import new_pause_id, scope_fields, target_fields
from runkeel.core.jsontext import Json
from runkeel.core.pauses import ALL_TENANTS, Target
from runkeel.store import pause_listings
from runkeel_console.context import Notice, PageContext
from runkeel_console.rendering import redirect

SHOWN_HISTORY = 50


async def list_pauses(
    ctx: PageContext, notice: Notice | None = None, typed: dict[str, str] | None = None
) -> Response:
    """Show the pauses. `typed` is a form for a new one that has to be shown again."""
    async with ctx.snapshot() as connection:
        in_force = await pause_listings.with_waiting_runs(connection, ctx.user.tenants)
        history = await pause_listings.history(connection, ctx.user.tenants, SHOWN_HISTORY)
        in_force = await pause_listings.as_seen_by(connection, ctx.user.tenants, in_force)
        history = await pause_listings.as_seen_by(connection, ctx.user.tenants, history)
    return await ctx.render(
        "pauses.html",
        notice=notice,
        refresh_from="/pauses",
        in_force=in_force,
        history=history,
        shown_history=SHOWN_HISTORY,
        # The id is made with the form, so that sending the form twice pauses once.
        typed={"pause_id": new_pause_id(), **(typed or {})},
    )


async def show_form_again(ctx: PageContext, notice: Notice) -> Response:
    """Show the form for a new pause as it was sent, with why it has not taken effect."""
    if notice.status == HTTPStatus.UNPROCESSABLE_ENTITY:  # Its id may be what was refused.
        return await list_pauses(ctx, notice, ctx.form | {"pause_id": new_pause_id()})
    return await list_pauses(ctx, notice, ctx.form)


async def pause(ctx: PageContext) -> Response:
    tenant = _tenant_in_form(ctx)
    kind, name = ctx.form.get("kind", ""), ctx.form.get("name", "").strip()
    # A name that is left out by mistake must not pause everything.
    if kind in ("agent", "tool") and name:
        fields = target_fields(Target.named(tenant, kind, name))
        notice = await ctx.send("pause", fields | _for_the_record(ctx))
    elif kind == "everything" and not name:
        notice = await ctx.send("pause", scope_fields(tenant) | _for_the_record(ctx))
    else:
        notice = Notice(
            422, "Nothing was paused.", "Give a name for an agent or a tool, and only then."
        )
    return await show_form_again(ctx, notice) if notice else redirect("/pauses")


async def resume(ctx: PageContext) -> Response:
    fields = scope_fields(_tenant_in_form(ctx)) | _for_the_record(ctx)
    if notice := await ctx.send("resume", fields):
        return await list_pauses(ctx, notice)
    return redirect("/pauses")


def _tenant_in_form(ctx: PageContext) -> str:
    """Return the tenant to act on. A blank stands for all, which only a user of all can act on."""
    tenant = ctx.form.get("tenant", "").strip() or ALL_TENANTS
    if not ctx.user.can_see(tenant):
        raise HTTPException(403, "You can pause and resume only within your own tenants.")
    return tenant


def _for_the_record(ctx: PageContext) -> Json:
    reason = ctx.form.get("reason", "").strip() or None
    return {"pause_id": ctx.form.get("pause_id"), "by": ctx.user.name, "reason": reason}
