"""Taking credentials out of a request's parameters, before those are stored.

Most credentials travel in headers, which are never stored. But a hosted tool's go in the body, and
some gateways take a key among the settings.
"""

import re
from collections.abc import Collection
from typing import Any

from runkeel.core.jsontext import Json

_HIDDEN = "[secret]"
_NAMES_A_SECRET = re.compile(
    r"authori|authent|header|cookie|secret|passw|credential|connection.?string|(auth|token|key)$",
    re.I,
)
# These only look as if they held one. The last two may hold a schema, with any names in it.
_HARMLESS_SETTINGS = ("prompt_cache_key", "response_format", "text")
# Some servers take a token as the user, the path or the query of their address.
_ADDRESS = re.compile(r"(?P<scheme>\w+://)(?P<user>[^/?#]*@)?(?P<host>[^/?#]*)(?P<rest>.*)", re.S)


def without_credentials(parameters: Json, settings: Collection[str]) -> Json:
    """Return parameters with no secret in a hosted tool, or in one of the model's `settings`."""
    own = {name for name in settings if name in parameters and name not in _HARMLESS_SETTINGS}
    cleaned = parameters | _cleaned({name: parameters[name] for name in own})
    if "tools" in parameters:
        cleaned["tools"] = [
            tool if tool["type"] == "function" else _cleaned(tool) for tool in parameters["tools"]
        ]
    return dict(cleaned)


def _cleaned(value: Any, *, is_secret: bool = False) -> Any:
    if isinstance(value, dict):
        return {
            name: _cleaned(item, is_secret=is_secret or bool(_NAMES_A_SECRET.search(str(name))))
            for name, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [_cleaned(item, is_secret=is_secret) for item in value]
    if not isinstance(value, str):
        return value
    return _HIDDEN if is_secret else _without_private_parts(value)


def _without_private_parts(text: str) -> str:
    """Return an address with nothing but its scheme and its host, and any other text as it is."""
    address = _ADDRESS.fullmatch(text)
    if address is None or (not address["user"] and address["rest"] in ("", "/")):
        return text
    return f"{address['scheme']}{address['host']}/{_HIDDEN}"
