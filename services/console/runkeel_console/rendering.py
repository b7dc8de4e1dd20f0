"""The templates, and the addresses of pages."""

from typing import Any
from urllib.parse import urlencode

import jinja2
from starlette.responses import HTMLResponse, RedirectResponse

from runkeel.reports.text import duration, in_full, json_source, relative, utc
from runkeel_console import text


def address(path: str, /, **query: str | None) -> str:
    """Ids go in the query, since they may hold `/` and `..`."""
    given = urlencode({name: value for name, value in query.items() if value})
    return f"{path}?{given}" if given else path


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("runkeel_console"),
    autoescape=True,
    finalize=text.spelled,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals |= {"address": address, "seconds_between": text.seconds_between}
_templates.tests |= {"hiding": text.has_hidden, "ambiguous": text.is_ambiguous}
_templates.filters |= {
    "in_full": in_full,
    "visible": text.visible,
    "money": text.money,
    "opening": text.opening,
    "utc": utc,
    "duration": duration,
    "relative": relative,
    "json_source": json_source,
    "thousands": "{:,}".format,
}


def render(template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    return HTMLResponse(_templates.get_template(template).render(values), status)


def see(location: str) -> RedirectResponse:
    return RedirectResponse(location, 303)
