"""The openai client, adapted to send only our headers and to make each call cheaply."""

from functools import cached_property
from typing import Any

import httpx2
import openai
from openai._models import FinalRequestOptions

from runkeel.models.http_client import Sender, sender_for

# The stock client's headers that say nothing about who is calling.
ANONYMOUS_HEADERS = ("Accept", "Content-Type", "User-Agent")
_MOST_SENDERS = 1024  # Each new token makes another.


class OpenAIClient(openai.AsyncOpenAI):
    """An openai client that sends only the headers that it is given for a call.

    The stock one would send keys from the environment to whichever address it calls.
    """

    @property
    def default_headers(self) -> dict[str, Any]:
        return {}

    def stock_headers(self, *, from_environment: bool) -> dict[str, Any]:
        """Return the headers that the stock client would send, without its telemetry.

        Args:
            from_environment: Whether to include those that it reads from `OPENAI_*` variables.
        """
        headers: dict[str, Any] = {"X-Stainless-Retry-Count": openai.omit}
        for name, value in super().default_headers.items():
            is_users = isinstance(value, str) and not name.startswith("X-Stainless")
            if name in ANONYMOUS_HEADERS or (from_environment and is_users):
                headers[name] = value
        return headers

    async def post_bytes(self, url: str, body: bytes, headers: dict[str, Any]) -> httpx2.Response:
        """Do what `post` does with `stream=True` and no retries, for a fraction of its CPU time.

        The stock client still builds the URL and the headers, and makes the errors. Its loop of
        retries is left out, which takes a tenth of a step's CPU time even when it is off, and
        `http_client.py` does the sending. No public method allows that, so openai is pinned to one
        minor version, and `test_openai_client.py` compares this with `post`.
        """
        response = await self._sender_for(url, headers)(body)
        if 200 <= response.status_code < 300:
            return response
        try:
            await response.aread()
        finally:
            await response.aclose()
        raise self._make_status_error_from_response(response)

    @cached_property
    def _senders(self) -> dict[tuple[Any, ...], Sender]:
        return {}

    def _sender_for(self, url: str, headers: dict[str, Any]) -> Sender:
        """Return a sender of the request that the stock client builds for these."""
        key = url, *headers.items()
        if sender := self._senders.get(key):
            return sender
        options = FinalRequestOptions.construct(
            method="post", url=url, content=b"", headers=headers, security={}
        )
        template = self._build_request(options)
        del template.headers["Content-Length"]  # The transport counts the body itself.
        if len(self._senders) >= _MOST_SENDERS:
            self._senders.clear()
        sender = self._senders[key] = sender_for(self._client, template)
        return sender
