"""The checks that toolkits share when they are declared.

No message here shows a URL or a header's value, since either may hold a secret.
"""

import re
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Annotated, Any
from urllib.parse import urlsplit

from annotated_types import Predicate
from pydantic import StringConstraints

from runkeel.definitions.model import fits_header
from runkeel.definitions.tool import Options
from runkeel.errors import DefinitionError, MissingExtra
from runkeel.field_checks import MustBe

_CREDENTIAL_HEADERS = ("authorization", "proxy-authorization", "cookie", "x-api-key", "api-key")

_OPTIONS = MustBe("a dict, such as {'effect': 'read'}", accepts=Mapping)
_DICT_OF_TEXT = MustBe("a dict of text", accepts=Mapping)
_TEXT = MustBe("text", accepts=str)
_HEADER_NAME = MustBe(
    "free of spaces and colons",
    accepts=Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")],
)
_HEADER_VALUE = MustBe("one line of ASCII", accepts=Annotated[str, Predicate(fits_header)])


def require_extra(feature: str, extra: str, module: str) -> None:
    """Raise `MissingExtra` unless a module of that extra is installed."""
    if find_spec(module) is None:
        raise MissingExtra(feature, extra)


def check_remote_options(where: str, options: Mapping[str, Any]) -> None:
    """Check the `@tool` options of a tool that runs on another server."""
    _OPTIONS.check(f"{where}: its options", options)
    if unknown := options.keys() - Options.__optional_keys__:
        raise DefinitionError(f"{where}: there is no option {min(unknown)!r}")
    if options.get("effect") == "transactional":
        raise DefinitionError(f"{where}: another server cannot join runkeel's transaction")


def refuse_effect(where: str, options: Options) -> None:
    """Refuse `effect=` for a toolkit that knows the effects of its own tools."""
    if "effect" in options:
        raise DefinitionError(f"{where}: the effect of its tools is fixed")


def check_url(where: str, url: str) -> None:
    """Refuse all but a plain HTTP or HTTPS URL with no credential in it."""
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except (ValueError, TypeError, AttributeError):
        is_valid = False
    if not is_valid or re.search(r"[\s#{}]", url):
        raise DefinitionError(f"{where} must be a URL such as https://example.com/v1")
    if "@" in parts.netloc:
        raise DefinitionError(f"{where} holds a credential: pass it as a header in secrets=")


def text_values(where: str, given: Mapping[str, str]) -> dict[str, str]:
    """Return a copy of a mapping whose values must be text."""
    _DICT_OF_TEXT.check(where, given)
    for name, value in given.items():
        _TEXT.check(f"{where}: {name!r}", value)
    return dict(given)


def header_values(where: str, given: Mapping[str, str]) -> dict[str, str]:
    """Return headers that are fit to send."""
    # A token that was read from a file usually ends in a newline.
    headers = {name: value.strip() for name, value in text_values(where, given).items()}
    for name, value in headers.items():
        _HEADER_NAME.check(f"{where}: a header's name", name)
        _HEADER_VALUE.check(f"{where}: {name!r}", value)
    return headers


def public_headers(where: str, given: Mapping[str, str]) -> dict[str, str]:
    """Return the headers of `headers=`, which are not masked and so may hold no credential."""
    headers = header_values(f"{where}: headers", given)
    for name in headers:
        if name.lower() in _CREDENTIAL_HEADERS:
            raise DefinitionError(f"{where}: pass {name!r} in secrets=, so that it is masked")
    return headers
