"""The routes. Every page goes through `require_user`, so none can forget to ask who is there."""

import hmac
from collections.abc import Awaitable, Callable
from functools import partial

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from runkeel import Client, RunkeelError
from runkeel.store.database import Database
from runkeel_console.access import TokenLogins, TrustedProxy
from runkeel_console.context import MAX_FORM_BYTES, Notice, PageContext, PageHandler, read_form
from runkeel_console.pages import (
    attachments,
    batches,
    conversations,
    errors,
    inbox,
    live_reply,
    login,
    outside,
    overview,
    pauses,
    run_list,
    runs,
    schedules,
    sent_request,
    spend,
    versions,
    what_if,
)
from runkeel_console.security import HEALTH

# Any user may GET these.
READS: dict[str, PageHandler] = {
    "/": inbox.show_inbox,
    "/wait": inbox.show_wait,
    "/next": inbox.go_to_next,
    "/runs": run_list.list_runs,
    "/run": runs.show_run,
    "/request": sent_request.show_request,
    "/whatif": what_if.show_form,
    "/compare": what_if.show_comparison,
    "/file": runs.download_file,
    "/attachment": attachments.download_attachment,
    "/sessions": conversations.list_conversations,
    "/session": conversations.show_conversation,
    "/reply": live_reply.stream_reply,
    "/pauses": pauses.list_pauses,
    "/overview": overview.show_overview,
    "/spend": spend.show_spend,
    "/batches": batches.list_batches,
    "/batch": batches.show_batch,
    "/schedules": schedules.list_schedules,
    "/schedule": schedules.show_schedule,
    "/deferred": outside.list_deferred_calls,
    "/endpoints": outside.list_down_endpoints,
    "/versions": versions.show_versions,
}
# Only an approver may POST to these.
COMMANDS: dict[str, PageHandler] = {
    "/wait": inbox.settle_wait,
    "/cancel": runs.cancel_run,
    "/pause": pauses.pause,
    "/resume": pauses.resume,
    "/retry": runs.retry_run,
    "/whatif": what_if.start_what_if,
    "/schedule": schedules.change_schedule,
}

# The page that has each command's form. It is given the form's values in `ctx.form`.
FORM_PAGES: dict[str, Callable[[PageContext, Notice], Awaitable[Response]]] = {
    "/wait": inbox.show_wait,
    "/cancel": runs.show_run,
    "/retry": runs.show_run,
    "/pause": pauses.show_form_again,
    "/resume": pauses.list_pauses,
    "/whatif": what_if.show_form,
    "/schedule": schedules.show_schedule,
}


def build_app(db: Database, client: Client, access: TokenLogins | TrustedProxy) -> Starlette:
    """Return the console's web application."""

    def require_user(
        handler: PageHandler, *, approver_only: bool = False
    ) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            is_post = request.method == "POST"
            # An error page gives back what was typed, so the form is read before anything can fail.
            form = request.state.form = await read_form(request) if is_post else {}
            visitor = await access.identify(request)
            if visitor is None:
                assert isinstance(access, TokenLogins)
                return login.ask_to_log_in(access, request, form)
            ctx = PageContext(
                request=request,
                user=visitor.user,
                csrf_token=visitor.csrf_token,
                form=form,
                db=db,
                client=client,
            )
            request.state.ctx = ctx  # An error page shows the user's name too.
            if approver_only and not ctx.user.is_approver:
                raise HTTPException(403, "You are a viewer: only an approver can do this.")
            if is_post and not _has_csrf_token(ctx):
                return await _refuse_stale_form(ctx)
            return await handler(ctx)

        return endpoint

    routes: list[BaseRoute] = [
        Route(HEALTH, lambda _: PlainTextResponse("ok")),
        Mount("/static", StaticFiles(packages=[("runkeel_console", "static")])),
        Route("/dismiss", require_user(inbox.dismiss_news), methods=["POST"]),
    ]
    for path, handler in READS.items():
        routes.append(Route(path, require_user(handler)))
    for path, handler in COMMANDS.items():
        routes.append(Route(path, require_user(handler, approver_only=True), methods=["POST"]))
    if isinstance(access, TokenLogins):
        routes += [
            Route("/login", partial(login.log_in, access), methods=["GET", "POST"]),
            Route("/logout", require_user(partial(login.log_out, access)), methods=["POST"]),
        ]
    error_pages = dict.fromkeys((HTTPException, RunkeelError, Exception), errors.show_error)
    app = Starlette(routes=routes, exception_handlers=error_pages, max_body_size=MAX_FORM_BYTES)
    app.router.redirect_slashes = False
    app.state.can_log_out = isinstance(access, TokenLogins)
    # A response that streams ends when its reader loses access, or when the console stops.
    app.state.access = access
    app.state.is_closing = False
    return app


async def _refuse_stale_form(ctx: PageContext) -> Response:
    """Show a form again, with what was typed, if it does not carry this login's token."""
    notice = Notice(
        403,
        "Nothing was sent.",
        "The form was from a login that has ended. What you typed is kept: check it and send it.",
    )
    if show_form := FORM_PAGES.get(ctx.request.url.path):
        return await show_form(ctx, notice)
    raise HTTPException(403, "Nothing was sent: the form was from a login that has ended.")


def _has_csrf_token(ctx: PageContext) -> bool:
    return hmac.compare_digest(ctx.form.get("csrf", "").encode(), ctx.csrf_token.encode())
