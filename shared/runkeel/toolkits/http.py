"""HTTP endpoints as typed tools."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

from runkeel import unexpected
from runkeel.core.jsontext import Json
from runkeel.definitions.context import Retryable, ToolContext, ToolError
from runkeel.definitions.tool import Options, Tool, tool
from runkeel.errors import DefinitionError
from runkeel.masking import SecretMask
from runkeel.toolkits.declarations import (
    check_remote_options,
    check_url,
    header_values,
    public_headers,
)
from runkeel.toolkits.http_route import Route

Secrets = Mapping[str, str]
SecretSource = Secrets | Callable[[ToolContext], Secrets | Awaitable[Secrets]]


class HTTP:
    """One HTTP service, whose endpoints are declared with `endpoint`.

    Args:
        base_url: The scheme, the host and any path that every endpoint starts with.
        headers: Sent with every call.
        secrets: Headers that hold credentials, or a function of `ctx` that returns them.
            Their values are masked in replies.
    """

    def __init__(
        self,
        base_url: str,
        *,
        headers: Mapping[str, str] | None = None,
        secrets: SecretSource | None = None,
    ) -> None:
        check_url("HTTP: base_url", base_url)
        if "?" in base_url:
            raise DefinitionError("HTTP: base_url cannot have a query")
        self._base_url = base_url.rstrip("/")
        self._headers = public_headers("HTTP", headers or {})
        self._secrets = (
            secrets if callable(secrets) else header_values("HTTP: secrets", secrets or {})
        )

    def endpoint(
        self,
        method: str,
        path: str,
        *,
        query: Sequence[str] = (),
        body: str | None = None,
        **options: Unpack[Options],
    ) -> Callable[[Callable[..., Any]], Tool]:
        """Make a tool of a function's signature and docstring. Its body is never run.

        Args:
            path: Such as `/orders/{order_id}`, where each name is a parameter. The others go in
                the query of a GET, HEAD or DELETE, and otherwise in a JSON object.
            query: Parameters that go in the query whatever the method.
            body: The one parameter that is the whole JSON body.
            options: As for `@tool`.
        """
        in_query = query if isinstance(query, str) else tuple(query)  # `Route` refuses a string.

        def declare(function: Callable[..., Any]) -> Tool:
            check_remote_options(f"endpoint {method} {path}", options)
            declared = tool(function, **options)
            route = Route(declared, method, path, in_query, body)

            async def run(ctx: ToolContext, args: Json) -> str:
                from runkeel.toolkits.http_exchange import exchange  # Slow to import.

                secrets = await self._secrets_for(ctx)
                headers = self._headers | secrets
                if declared.effect == "idempotent":
                    headers["Idempotency-Key"] = ctx.idempotency_key
                request = route.fill(args)
                mask = SecretMask(secrets.values())
                return await exchange(declared, self._base_url, request, headers, mask)

            return replace(declared, run=run, arguments=route, function=None)

        return declare

    async def _secrets_for(self, ctx: ToolContext) -> dict[str, str]:
        if not callable(self._secrets):
            return self._secrets
        try:
            found = await asyncio.to_thread(self._secrets, ctx)
            if inspect.isawaitable(found):
                found = await found
            return header_values("secrets", found)
        except (ToolError, Retryable):
            raise
        except Exception as error:  # Nothing was sent, so the outcome is not in doubt.
            unexpected.report("a tool's hook failed", error, hook="secrets")
            raise Retryable(f"the worker has no credentials ({type(error).__name__})") from None
