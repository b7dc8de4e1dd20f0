"""The web page on which people approve calls and look at runs."""

from runkeel.errors import MissingExtra

try:
    import jinja2  # noqa: F401
    import python_multipart  # noqa: F401
    import starlette  # noqa: F401
except ImportError as error:
    raise MissingExtra("The console", "console") from error

from runkeel_console.service import serve

__all__ = ["serve"]
