"""Sorting a provider's error into a kind of failure.

Providers agree on neither statuses nor codes, so the error's text is searched too, for the phrases
in `providers/phrases.py`.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from runkeel.core.jsontext import Json
from runkeel.models.providers import phrases
from runkeel.models.replies import as_object
from runkeel.models.stated_waits import stated_wait
from runkeel.models.wire import ModelError, bad_reply

# Only the search is bounded. A message that was cut before it is masked could show half a secret.
_SEARCHED_CHARS = 4000
# A gateway that timed out says nothing of what the model behind it did.
_GATEWAY_TIMEOUTS = (408, 504, 524)
_OVERLOADED = (503, 529)
_WORTH_RETRYING = ("rate_limit", "server_error")


@dataclass(frozen=True, kw_only=True)
class _Error:
    """What an error response says, with a gateway's wrapping taken off."""

    fields: Json
    text: str
    codes: str  # Every name that it has for programs to go by.
    headers: Mapping[str, str]  # Its own, and any that a gateway passes on in the body.


def classify_error(status: int, body: Any, headers: Mapping[str, str]) -> ModelError:
    """Return the failure that an error response stands for, or an error in the body of a 200."""
    error = _read_error(body, headers)
    began = status == 200
    if began:
        status = _status_in_body(error)
    reason = _follow_advice(_reason(status, error), error.headers.get("x-should-retry"))

    if reason == "bad_reply":
        return bad_reply(f"the reply holds only an error: {error.text}")
    failure = ModelError(reason, _message(reason, 200 if began else status, error.text))
    if reason in ("server_error", "not_retryable"):
        failure.billed = began or status in _GATEWAY_TIMEOUTS
    if reason in _WORTH_RETRYING:
        searched = error.text[:_SEARCHED_CHARS]
        failure.retry_after = stated_wait(error.headers, error.fields, searched, status)
    return failure


def _reason(status: int, error: _Error) -> str:
    """Return the kind of failure. The first rule that applies decides."""
    words = f"{error.codes} {error.text[:_SEARCHED_CHARS]}"
    if status == 402 or phrases.QUOTA.search(words):
        return "quota"
    if status == 401 or phrases.BAD_KEY.search(words):
        return "invalid_key"
    if status in _OVERLOADED:
        return "server_error"
    if status == 413 or phrases.OVERFLOW.search(words):
        return "context_overflow"
    if status == 429:
        return "rate_limit"
    if phrases.REFUSAL_CODES.search(error.codes) or phrases.REFUSAL.search(words):
        return "refused"
    if status == 410 or phrases.MODEL_GONE.search(words):
        return "model_gone"
    if status == 403:
        return "invalid_key"
    if status == 200 or phrases.BAD_GENERATION.search(words):
        return "bad_reply"
    if status == 501 or phrases.BAD_REQUEST.search(words):
        return "bad_request"
    return "server_error" if status >= 500 or status in (408, 409) else "bad_request"


def _follow_advice(reason: str, should_retry: str | None) -> str:
    """Return the kind of failure once the header `x-should-retry` has had its say."""
    if should_retry == "false" and reason == "rate_limit":
        return "quota"  # A limit that no wait lifts.
    if should_retry == "false" and reason == "server_error":
        return "not_retryable"
    if should_retry == "true" and reason == "bad_request":
        return "server_error"
    return reason


def _message(reason: str, status: int, text: str) -> str:
    if reason == "invalid_key" and status != 403:
        # Providers quote a part of the key that they refuse.
        return f"HTTP {status}: the provider refused the API key"
    if 300 <= status < 400:
        return f"HTTP {status}: redirects are not followed: check base_url"
    return f"HTTP {status}: {text}"


def _read_error(body: Any, headers: Mapping[str, str]) -> _Error:
    error = _unwrap(body)
    fields = as_object(error)
    text, codes = _text_of(error), _codes_of(fields)
    # OpenRouter's own message is only "Provider returned error".
    metadata = as_object(fields.get("metadata"))
    if raw := metadata.get("raw"):
        with suppress(TypeError, ValueError, RecursionError):
            raw = json.loads(raw)
        cause = _unwrap(raw)
        text = f"{text}: {_text_of(cause)}"
        codes = f"{codes} {_codes_of(as_object(cause))}"
        fields = as_object(cause) | fields
    all_headers = {**as_object(metadata.get("headers")), **headers}
    return _Error(
        fields=fields,
        text=" ".join(text.split()),
        codes=codes[:_SEARCHED_CHARS],
        headers={name.lower(): str(value) for name, value in all_headers.items()},
    )


def _unwrap(body: Any) -> Any:
    """Return the error itself, which servers put in a list, under `error`, in both or neither."""
    if isinstance(body, list) and body:
        body = body[0]
    if isinstance(body, dict):
        return body.get("error") or body
    return body


def _text_of(error: Any) -> str:
    fields = as_object(error)
    return str(fields.get("message") or fields.get("detail") or error)


def _codes_of(fields: Json) -> str:
    codes = [fields.get(name) for name in ("type", "code", "status")]
    codes.append(as_object(fields.get("innererror")).get("code"))  # Azure
    codes.append(as_object(fields.get("provider_specific_fields")).get("code"))  # LiteLLM
    details = fields.get("details")
    for detail in map(as_object, details if isinstance(details, list) else [details]):
        codes += [detail.get("reason"), detail.get("error_code"), detail.get("violations")]
    return " ".join(str(code) for code in codes if code)


def _status_in_body(error: _Error) -> int:
    """Return the real status. A gateway that has begun a 200 can only put it in the body."""
    code = str(error.fields.get("code"))
    if len(code) == 3 and code.isdecimal() and code[0] in "45":
        return int(code)
    stands_for = (status for codes, status in phrases.STATUS_BY_CODE if codes.search(error.codes))
    return next(stands_for, 200)
