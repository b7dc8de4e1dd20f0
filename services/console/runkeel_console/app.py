"""The routes. Every page is wrapped in `admitted`, so none can forget to ask who is there."""

import hmac
import re
from collections.abc import Awaitable, Callable
from functools import partial
from http import HTTPStatus

import structlog
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from runkeel import Client, RunkeelError
from runkeel.store.database import Database
from runkeel.store.schema import Unreachable
from runkeel_console.access import LOGIN_SECONDS, Logins, Proxy
from runkeel_console.desk import Desk, Page
from runkeel_console.guard import HEALTH
from runkeel_console.pages import inbox, overview, runs
from runkeel_console.rendering import address, render, see
from runkeel_console.users import BadUsersFile

log = structlog.get_logger()

# The largest arguments, with every byte percent-encoded, fit.
MAX_FORM_BYTES = 2 * 1024 * 1024

READS: dict[str, Page] = {
    "/": inbox.inbox,
    "/wait": inbox.one,
    "/runs": runs.listing,
    "/run": runs.one,
    "/file": runs.download,
    "/overview": overview.overview,
}
COMMANDS: dict[str, Page] = {"/wait": inbox.settle, "/cancel": runs.cancel, "/retry": runs.retry}

_OWN_PAGE = re.compile(r"/[a-z]*(\?[!-~]*)?")


def build(db: Database, client: Client, access: Logins | Proxy, *, https: bool) -> Starlette:
    def admitted(page: Page, *, decides: bool) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            if (visitor := access.visitor(request)) is None:
                back = f"{request.url.path}?{request.url.query}" if request.method == "GET" else ""
                return see(address("/login", next=back.removesuffix("?").removesuffix("/")))
            form = await _form(request) if request.method == "POST" else {}
            desk = request.state.desk = Desk(request, *visitor, form, db, client)
            given = form.get("csrf", "").encode()
            if request.method == "POST" and not hmac.compare_digest(given, desk.csrf.encode()):
                raise HTTPException(403, "The form is out of date. Go back and reload the page.")
            if decides and not desk.user.decides:
                raise HTTPException(403, "You are a viewer: only an approver can do this.")
            return await page(desk)

        return endpoint

    routes: list[BaseRoute] = [
        Route(HEALTH, lambda _: PlainTextResponse("ok")),
        Mount("/static", StaticFiles(packages=[("runkeel_console", "static")])),
        *(Route(path, admitted(page, decides=False)) for path, page in READS.items()),
        *(Route(path, admitted(p, decides=True), methods=["POST"]) for path, p in COMMANDS.items()),
    ]
    if isinstance(access, Logins):
        routes += [
            Route("/login", partial(_log_in, access, https), methods=["GET", "POST"]),
            Route("/logout", admitted(partial(_log_out, access), decides=False), methods=["POST"]),
        ]
    handlers = dict.fromkeys((HTTPException, RunkeelError, Exception), _error_page)
    app = Starlette(routes=routes, exception_handlers=handlers, max_body_size=MAX_FORM_BYTES)
    app.router.redirect_slashes = False
    app.state.logs_out = isinstance(access, Logins)
    return app


async def _form(request: Request) -> dict[str, str]:
    async with request.form(max_files=0, max_part_size=MAX_FORM_BYTES) as form:
        # A browser sends every line end as CRLF.
        return {name: str(value).replace("\r\n", "\n") for name, value in form.items()}


async def _log_in(logins: Logins, https: bool, request: Request) -> Response:
    token = (await _form(request)).get("token", "") if request.method == "POST" else None
    if token is None and logins.by_link:
        # In a team, a link could log its reader in as someone else.
        token = request.query_params.get("token")
    onward = request.query_params.get("next", "")
    onward = onward if _OWN_PAGE.fullmatch(onward) else "/"
    if token is None or (key := logins.begin(token)) is None:
        refused = token is not None
        values = {"refused": refused, "by_link": logins.by_link, "onward": onward}
        return render("login.html", 403 if refused else 200, **values)
    response = see(onward)
    response.set_cookie(logins.cookie, key, LOGIN_SECONDS, httponly=True, secure=https)
    return response


async def _log_out(logins: Logins, desk: Desk) -> Response:
    logins.end(desk.request)
    response = see("/login")
    response.delete_cookie(logins.cookie)
    return response


async def _error_page(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            status, detail = error.status_code, error.detail
        case Unreachable():
            log.error("the database is unreachable", error=str(error))
            status, detail = 503, "The database does not answer. Try again in a moment."
        case BadUsersFile():
            log.error("nobody can use the console", error=str(error))
            status, detail = 503, "The users file cannot be read. The console's log says why."
        case RunkeelError():
            status, detail = 400, str(error)
        case _:
            status, detail = 500, "The console met a fault. Its log has the details."
    title = HTTPStatus(status).phrase
    values = {"title": title.capitalize(), "detail": "" if detail == title else detail}
    return render("error.html", status, desk=getattr(request.state, "desk", None), **values)
