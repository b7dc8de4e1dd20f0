"""Which kind of failure a provider's error is."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from runkeel.models.wire import Fault

MAX_RETRY_AFTER = 3600

_QUOTA = re.compile(r"insufficient_quota|billing_hard_limit|budget_exceeded", re.I)
_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|maximum context length|prompt is too long"
    r"|context.?window",
    re.I,
)


def fault_of(status: int, error: Any, headers: Mapping[str, str]) -> Fault:
    said = _said(error)
    labels = f"{error.get('type')} {error.get('code')}" if isinstance(error, dict) else ""
    message = f"HTTP {status}: {said}"
    if status == 402 or _QUOTA.search(labels):
        return Fault("quota", message)
    if status in (401, 403):
        # Providers quote the key that they refuse.
        return Fault("invalid_key", f"HTTP {status}: the provider refused the API key")
    if status == 429:
        return Fault("rate_limit", message, retry_after=_retry_after(headers))
    if status == 413 or _OVERFLOW.search(f"{labels} {said}"):
        return Fault("context_overflow", message)
    if status >= 500 or status in (408, 409):
        # A gateway that timed out says nothing of what the model behind it did.
        billed = status in (408, 504, 524)
        return Fault("server_error", message, billed=billed, retry_after=_retry_after(headers))
    if status == 200:
        return Fault("bad_reply", f"the reply holds only an error: {said}", billed=True)
    return Fault("bad_request", message)


def _said(error: Any) -> str:
    if isinstance(error, dict):
        error = error.get("message") or error.get("detail") or error.get("error") or error
    return " ".join(str(error)[:4000].split())


def _retry_after(headers: Mapping[str, str]) -> float | None:
    seconds = -1.0
    with suppress(ValueError, TypeError):
        if "retry-after-ms" in headers:
            seconds = float(headers["retry-after-ms"]) / 1000
        elif ":" in (value := headers.get("retry-after", "")):
            seconds = parsedate_to_datetime(value).timestamp() - time.time()
        else:
            seconds = float(value)
    return min(seconds, MAX_RETRY_AFTER) if seconds >= 0 else None
