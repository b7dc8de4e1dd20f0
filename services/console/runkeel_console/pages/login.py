"""Logging in and out, and keeping a form that was sent after its login had ended."""

import re
from collections.abc import Mapping

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from runkeel_console.access import LoginRefused, TokenLogins
from runkeel_console.context import PageContext, read_form
from runkeel_console.rendering import address, redirect, render

# A login leads on only to an address of this form, and so never to another site.
_OWN_PAGE = re.compile(r"/([a-z][a-z/-]*)?(\?[!-~]*)?")


def ask_to_log_in(logins: TokenLogins, request: Request, form: Mapping[str, str]) -> Response:
    """Answer a visitor who has no login. Once they have one, they are back where they were."""
    page = f"{request.url.path}?{request.url.query}".removesuffix("?")
    if request.url.path == "/logout":
        return redirect("/login")
    if request.method == "POST":
        return _login_form(logins, 403, next_page=page, unsent=form)
    return redirect(address("/login", next=page.removesuffix("/")))


async def log_in(logins: TokenLogins, request: Request) -> Response:
    """Log in the holder of a token, or show the form that asks for one."""
    next_page = request.query_params.get("next", "")
    if not _OWN_PAGE.fullmatch(next_page):
        next_page = "/"
    token, unsent = None, {}
    if request.method == "POST":
        unsent = await read_form(request)
        token = unsent.pop("token", "")
    elif logins.by_link:  # Never with named users: a link could log its reader in as another.
        token = request.query_params.get("token")
    if token is None:
        return _login_form(logins, 200, next_page=next_page, unsent={})
    # A 307 has the browser send the unsent form on. That carries the ended login's CSRF token, so
    # it is shown again and not acted on.
    response = RedirectResponse(next_page, 307) if unsent else redirect(next_page)
    try:
        await logins.log_in(token, response)
    except LoginRefused as refused:
        return _login_form(logins, 403, next_page=next_page, unsent=unsent, problem=str(refused))
    return response


async def log_out(logins: TokenLogins, ctx: PageContext) -> Response:
    response = redirect("/login")
    await logins.log_out(ctx.request, response)
    return response


def _login_form(
    logins: TokenLogins,
    status: int,
    *,
    next_page: str,
    unsent: Mapping[str, str],
    problem: str = "",
) -> Response:
    return render(
        "login.html",
        status,
        by_link=logins.by_link,
        next_page=next_page,
        unsent={name: value for name, value in unsent.items() if name != "token"},
        problem=problem,
    )
