"""Turning the result of an MCP tool into text for the model.

The result is read as plain JSON, and nothing in it is refused. It says that the call took effect,
so a missing field or a kind of content from a later specification must not cast doubt on that.
"""

import base64
import json
import re
from typing import Any

from runkeel.core.jsontext import Json, as_text

_TEXT_MEDIA = re.compile(r"text/|application/([\w.-]+\+)?(json|xml|yaml)\b")
_ENVELOPE_FIELDS = {"content", "structuredContent", "isError", "resultType", "_meta"}


def is_error(result: Json) -> bool:
    """Return whether the result says that the call failed."""
    flag = result.get("isError", result.get("is_error"))
    return flag.lower() == "true" if isinstance(flag, str) else bool(flag)


def result_text(result: Json) -> str:
    """Return a line or more for each block of content, then any data that they do not hold."""
    content = result.get("content")
    blocks = [] if content is None else content if isinstance(content, list) else [content]
    parts = [_block_text(block) for block in blocks]
    data = result.get("structuredContent")
    if data is None and content is None:
        # Some servers answer with their data and no envelope.
        data = {name: result[name] for name in result if name not in _ENVELOPE_FIELDS} or None
    if data is not None and not _is_repeat(data, blocks, parts):
        parts.append(as_text(data))
    return "\n".join(parts) or "[No content]"


def _block_text(block: Any) -> str:
    match block:
        case {"type": "resource_link", "uri": uri}:
            link = f"[Link: {block.get('name', 'unnamed')}, {uri}]"
            return f"{link} {block['description']}" if block.get("description") else link
        case {"type": "resource", "resource": dict(resource)}:
            return _resource_text(resource)
        case {"type": "image" | "audio" | "video" as kind}:
            return _left_out(block.get("mimeType") or kind)
        case {"text": text}:
            return as_text(text)
        case _:
            return as_text(block)


def _resource_text(resource: Json) -> str:
    if resource.get("text") is not None:
        return as_text(resource["text"])
    if _TEXT_MEDIA.match(str(resource.get("mimeType"))):
        try:
            return base64.b64decode(resource.get("blob")).decode()  # type: ignore[arg-type]
        except (TypeError, ValueError):
            pass
    return _left_out(resource.get("uri", "a resource"))


def _left_out(what: Any) -> str:
    return f"[Left out, as it is not text: {what}]"


def _is_repeat(data: Any, blocks: list[Any], parts: list[str]) -> bool:
    """Return whether structured content says only what the blocks do.

    The specification asks for both forms, and sending both would double the tokens. SDKs wrap a
    value that is no object in one with a single field, and write a list as one block an item.
    """
    if not blocks:
        return False
    forms = [data, *data.values()] if isinstance(data, dict) and len(data) == 1 else [data]
    for form in forms:
        if form in ({}, blocks) or any(_spells(part, form) for part in parts):
            return True
        if isinstance(form, list) and len(form) == len(parts) and all(map(_spells, parts, form)):
            return True
    return False


def _spells(text: str, value: Any) -> bool:
    """Return whether the text is the value, or its JSON."""
    try:
        return bool(text == value or json.loads(text) == value)
    except (ValueError, RecursionError):
        return False
