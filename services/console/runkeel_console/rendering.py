"""Rendering templates, and making the addresses of pages."""

from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from starlette.responses import HTMLResponse, RedirectResponse, Response

from runkeel.reports import cancelling, schedules
from runkeel.reports.edits import changes_between
from runkeel.reports.text import duration, relative, text_or_json, time_of_day, utc, visible_json
from runkeel_console import navigation, sums, text
from runkeel_console.wait_kinds import kind_of


def address(path: str, /, **query: str | None) -> str:
    """Return a page's address. Ids go in its query, since they may hold `/` and `..`."""
    given = urlencode({name: value for name, value in query.items() if value})
    return f"{path}?{given}" if given else path


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("runkeel_console"),
    autoescape=True,
    finalize=text.hidden_as_codes,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals |= {
    "address": address,
    "describe_cancelling": cancelling.describe,
    "need_four_places": sums.need_four_places,
    "share_used": sums.share_used,
    "schedule_words": schedules,
    "changes_between": changes_between,
    "kind_of": kind_of,
    "navigation": navigation,
    "seconds_between": text.seconds_between,
}
_templates.tests |= {"hiding_characters": text.has_hidden, "ambiguous": text.is_ambiguous}
_templates.filters |= {
    "text_or_json": text_or_json,
    "visible": text.visible,
    "as_typed": text.as_typed,
    "money": text.money,
    "long_date": text.long_date,
    "preview": text.preview,
    "utc": utc,
    "time_of_day": time_of_day,
    "duration": duration,
    "relative": relative,
    "visible_json": visible_json,
    "thousands": "{:,}".format,
}


def render(template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    return HTMLResponse(_templates.get_template(template).render(values), status)


def redirect(location: str) -> RedirectResponse:
    """Send the browser on with a GET, so that a reload does not send a form again."""
    return RedirectResponse(location, 303)


def file_response(content: bytes, name: str, *, shown_as: str | None = None) -> Response:
    """Send what a user or a model wrote. It is saved, unless a safe media type is given."""
    disposition = "inline" if shown_as else "attachment"
    file_name = quote(name, safe="", errors="replace")
    headers = {
        "content-disposition": f"{disposition}; filename*=UTF-8''{file_name}",
        "content-security-policy": "default-src 'none'; sandbox",
    }
    return Response(content, headers=headers, media_type=shown_as or "application/octet-stream")
