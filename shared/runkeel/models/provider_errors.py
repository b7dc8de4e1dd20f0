"""Sorting a provider's error into a kind of failure.

Providers agree on neither statuses nor codes, so the error's text is searched too.
"""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from runkeel.models.wire import ModelError, bad_reply

MAX_RETRY_AFTER = 3600

_MAX_TEXT_CHARS = 4000
# A gateway that timed out says nothing of what the model behind it did.
_GATEWAY_TIMEOUTS = (408, 504, 524)

_QUOTA = re.compile(
    r"insufficient_quota|billing_hard_limit|budget_exceeded|credit balance is too low", re.I
)
_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|maximum context length|prompt is too long"
    r"|context.?window|maximum model length|input token count.{0,40}exceeds"
    # A 429 for one request that is over the whole limit for a minute: waiting cannot help.
    r"|request too large for",
    re.I,
)
_FILTERED = re.compile(r"content_filter|content_policy|policy_violation|invalid_prompt", re.I)
# The model wrote something that the server could not parse. Another try may go better.
_BAD_GENERATION = re.compile(r"tool_use_failed|json_validate_failed|output_parse_failed")
_BAD_INPUT = re.compile(r"image|invalid_encrypted_content")


def classify_error(status: int, body: Any, headers: Mapping[str, str]) -> ModelError:
    """Return the failure that an error response stands for, or an error in the body of a 200."""
    error = _unwrap(body)
    fields = error if isinstance(error, dict) else {}
    text = str(fields.get("message") or fields.get("detail") or error)
    text = " ".join(text[:_MAX_TEXT_CHARS].split())
    labels = f"{fields.get('type')} {fields.get('code')}"
    message = f"HTTP {status}: {text}"
    if status == 200:
        status = _status_in_body(fields.get("code"), labels)

    if status == 402 or _QUOTA.search(f"{labels} {text}"):
        return ModelError("quota", message)
    if status == 401:
        # Providers quote a part of the key that they refuse.
        return ModelError("invalid_key", "HTTP 401: the provider refused the API key")
    if status == 413 or _OVERFLOW.search(f"{labels} {text}"):
        return ModelError("context_overflow", message)
    if status == 429:
        return ModelError("rate_limit", message, retry_after=_retry_after(headers))
    if _FILTERED.search(labels):
        return ModelError("refused", message)
    if status == 403:
        return ModelError("invalid_key", message)
    if status == 200 or _BAD_GENERATION.search(labels):
        return bad_reply(f"the reply holds only an error: {text}")
    if (status >= 500 and status != 501) or status in (408, 409):
        billed = status in _GATEWAY_TIMEOUTS
        return ModelError("server_error", message, billed=billed, retry_after=_retry_after(headers))
    if status < 400:
        problem = f"HTTP {status}: redirects are not followed: check base_url"
        return ModelError("bad_request", problem)
    return ModelError("bad_request", message)


def _unwrap(body: Any) -> Any:
    """Return the error itself, which servers put in a list, under `error`, in both or neither."""
    if isinstance(body, list) and body:
        body = body[0]
    if isinstance(body, dict):
        return body.get("error") or body
    return body


def _status_in_body(code: Any, labels: str) -> int:
    """Return the real status. A gateway that has begun a 200 can only put it in the body."""
    if code in (402, 429, "402", "429"):
        return int(code)
    if "rate_limit" in labels:
        return 429
    if _BAD_INPUT.search(labels):
        return 400
    return 200


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the seconds that the server asks us to wait, if it says so in a way that we read."""
    seconds = -1.0
    stated = headers.get("retry-after", "")
    with suppress(ValueError, TypeError, OverflowError):
        if "retry-after-ms" in headers:
            seconds = float(headers["retry-after-ms"]) / 1000
        elif ":" in stated:  # A date and a time.
            seconds = parsedate_to_datetime(stated).timestamp() - time.time()
        else:
            seconds = float(stated)
    return min(seconds, MAX_RETRY_AFTER) if seconds >= 0 else None
