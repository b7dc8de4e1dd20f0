"""The routes. Every page goes through `require_user`, so none can forget to ask who is there."""

import hmac
import re
from collections.abc import Awaitable, Callable
from functools import partial
from http import HTTPStatus

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from runkeel import Client, RunkeelError
from runkeel.logs import log
from runkeel.store.database import Database
from runkeel.store.schema import Unreachable
from runkeel.users import BadUsersFile
from runkeel_console.access import LOGIN_SECONDS, TokenLogins, TrustedProxy
from runkeel_console.context import PageContext, PageHandler
from runkeel_console.pages import inbox, overview, pauses, run_list, runs, versions
from runkeel_console.rendering import address, redirect, render
from runkeel_console.security import HEALTH

# This is enough for the largest arguments, with every byte percent-encoded.
MAX_FORM_BYTES = 2 * 1024 * 1024

# Any user may GET these.
READS: dict[str, PageHandler] = {
    "/": inbox.show_inbox,
    "/wait": inbox.show_wait,
    "/runs": run_list.list_runs,
    "/run": runs.show_run,
    "/file": runs.download_file,
    "/pauses": pauses.list_pauses,
    "/overview": overview.show_overview,
    "/versions": versions.show_versions,
}
# Only an approver may POST to these.
COMMANDS: dict[str, PageHandler] = {
    "/wait": inbox.settle_wait,
    "/cancel": runs.cancel_run,
    "/pause": pauses.pause,
    "/resume": pauses.resume,
    "/retry": runs.retry_run,
}

# A login leads on only to an address of this form, and so never to another site.
_OWN_PAGE = re.compile(r"/[a-z]*(\?[!-~]*)?")


def build_app(
    db: Database, client: Client, access: TokenLogins | TrustedProxy, *, https: bool
) -> Starlette:
    """Return the console's web application."""

    def require_user(
        handler: PageHandler, *, approver_only: bool = False
    ) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            visitor = access.identify(request)
            if visitor is None:
                return _redirect_to_login(request)
            is_post = request.method == "POST"
            ctx = PageContext(
                request=request,
                user=visitor.user,
                csrf_token=visitor.csrf_token,
                form=await _read_form(request) if is_post else {},
                db=db,
                client=client,
            )
            request.state.ctx = ctx  # An error page shows the user's name too.
            if is_post and not _has_csrf_token(ctx):
                raise HTTPException(403, "The form is out of date. Go back and reload the page.")
            if approver_only and not ctx.user.is_approver:
                raise HTTPException(403, "You are a viewer: only an approver can do this.")
            return await handler(ctx)

        return endpoint

    routes: list[BaseRoute] = [
        Route(HEALTH, lambda _: PlainTextResponse("ok")),
        Mount("/static", StaticFiles(packages=[("runkeel_console", "static")])),
    ]
    for path, handler in READS.items():
        routes.append(Route(path, require_user(handler)))
    for path, handler in COMMANDS.items():
        routes.append(Route(path, require_user(handler, approver_only=True), methods=["POST"]))
    if isinstance(access, TokenLogins):
        routes += [
            Route("/login", partial(_log_in, access, https=https), methods=["GET", "POST"]),
            Route("/logout", require_user(partial(_log_out, access)), methods=["POST"]),
        ]
    error_pages = dict.fromkeys((HTTPException, RunkeelError, Exception), _error_page)
    app = Starlette(routes=routes, exception_handlers=error_pages, max_body_size=MAX_FORM_BYTES)
    app.router.redirect_slashes = False
    app.state.can_log_out = isinstance(access, TokenLogins)
    return app


def _redirect_to_login(request: Request) -> Response:
    """Send a visitor to log in, and from there back to the page if they were only reading it."""
    if request.method != "GET":
        return redirect("/login")
    page = f"{request.url.path}?{request.url.query}"
    return redirect(address("/login", next=page.removesuffix("?").removesuffix("/")))


def _has_csrf_token(ctx: PageContext) -> bool:
    return hmac.compare_digest(ctx.form.get("csrf", "").encode(), ctx.csrf_token.encode())


async def _read_form(request: Request) -> dict[str, str]:
    async with request.form(max_files=0, max_part_size=MAX_FORM_BYTES) as form:
        # A browser sends every line end as CRLF.
        return {name: str(value).replace("\r\n", "\n") for name, value in form.items()}


async def _log_in(logins: TokenLogins, request: Request, *, https: bool) -> Response:
    """Log in the holder of a token, or show the form that asks for one."""
    token = None
    if request.method == "POST":
        token = (await _read_form(request)).get("token", "")
    elif logins.by_link:  # Never with named users: a link could log its reader in as another.
        token = request.query_params.get("token")
    next_page = request.query_params.get("next", "")
    if not _OWN_PAGE.fullmatch(next_page):
        next_page = "/"
    cookie_value = None if token is None else logins.log_in(token)
    if cookie_value is None:
        refused = token is not None
        status = 403 if refused else 200
        return render(
            "login.html", status, refused=refused, by_link=logins.by_link, next_page=next_page
        )
    response = redirect(next_page)
    response.set_cookie(
        logins.cookie_name, cookie_value, max_age=LOGIN_SECONDS, httponly=True, secure=https
    )
    return response


async def _log_out(logins: TokenLogins, ctx: PageContext) -> Response:
    logins.log_out(ctx.request)
    response = redirect("/login")
    response.delete_cookie(logins.cookie_name)
    return response


async def _error_page(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            status, detail = error.status_code, error.detail
        case Unreachable():
            log.error(error.trouble.value, error=str(error))
            status, detail = 503, f"Try again in a moment: {error.trouble.value}."
        case BadUsersFile():
            log.error("nobody can use the console", error=str(error))
            status, detail = 503, "The users file cannot be read. The console's log says why."
        case RunkeelError():
            status, detail = 400, str(error)
        case _:
            status, detail = 500, "The console met a fault. Its log has the details."
    title = HTTPStatus(status).phrase
    return render(
        "error.html",
        status,
        ctx=getattr(request.state, "ctx", None),
        title=title.capitalize(),
        detail="" if detail == title else detail,
    )
