"""Which kind of failure a provider's error is."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from runkeel.models.wire import Fault, bad_reply

MAX_RETRY_AFTER = 3600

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


def fault_of(status: int, error: Any, headers: Mapping[str, str]) -> Fault:
    """The fault that an error response stands for, or an error in the body of a 200."""
    error = error[0] if isinstance(error, list) and error else error
    error = error.get("error") or error if isinstance(error, dict) else error
    fields = error if isinstance(error, dict) else {}
    said = " ".join(str(fields.get("message") or fields.get("detail") or error)[:4000].split())
    labels = f"{fields.get('type')} {fields.get('code')}"
    message = f"HTTP {status}: {said}"
    if status == 200:
        status = _status_within(fields.get("code"), labels)
    if status == 402 or _QUOTA.search(f"{labels} {said}"):
        return Fault("quota", message)
    if status == 401:
        # Providers quote a part of the key that they refuse.
        return Fault("invalid_key", "HTTP 401: the provider refused the API key")
    if status == 413 or _OVERFLOW.search(f"{labels} {said}"):
        return Fault("context_overflow", message)
    if status == 429:
        return Fault("rate_limit", message, retry_after=_retry_after(headers))
    if _FILTERED.search(labels):
        return Fault("refused", message)
    if status == 403:
        return Fault("invalid_key", message)
    if status == 200 or _BAD_GENERATION.search(labels):
        return bad_reply(f"the reply holds only an error: {said}")
    if (status >= 500 and status != 501) or status in (408, 409):
        # A gateway that timed out says nothing of what the model behind it did.
        billed = status in (408, 504, 524)
        return Fault("server_error", message, billed=billed, retry_after=_retry_after(headers))
    if status < 400:
        return Fault("bad_request", f"HTTP {status}: redirects are not followed: check base_url")
    return Fault("bad_request", message)


def _status_within(code: Any, labels: str) -> int:
    """A gateway that has begun its 200 response can only put the real status in the body."""
    if code in (402, 429, "402", "429"):
        return int(code)
    return 429 if "rate_limit" in labels else 400 if _BAD_INPUT.search(labels) else 200


def _retry_after(headers: Mapping[str, str]) -> float | None:
    seconds = -1.0
    with suppress(ValueError, TypeError, OverflowError):
        if "retry-after-ms" in headers:
            seconds = float(headers["retry-after-ms"]) / 1000
        elif ":" in (value := headers.get("retry-after", "")):
            seconds = parsedate_to_datetime(value).timestamp() - time.time()
        else:
            seconds = float(value)
    return min(seconds, MAX_RETRY_AFTER) if seconds >= 0 else None
