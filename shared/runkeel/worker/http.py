"""The plain-text answers that the worker's port gives."""

from faststream.asgi import AsgiResponse


def plain_text(line: str, status: int = 200) -> AsgiResponse:
    """Return a response whose body is one line."""
    headers = {"content-type": "text/plain; charset=utf-8"}
    return AsgiResponse(f"{line}\n".encode(), status, headers)
