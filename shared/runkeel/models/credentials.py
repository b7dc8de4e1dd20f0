"""Asking a model's `api_key` and `headers` for their values, where they are functions."""

import asyncio
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from anyio import CapacityLimiter, to_thread

from runkeel import unexpected
from runkeel.core.limits import as_seconds
from runkeel.definitions.context import ToolContext
from runkeel.definitions.model import HEADER_VALUES, KEY_VALUE, Model, takes_context
from runkeel.errors import DefinitionError
from runkeel.field_checks import MustBe
from runkeel.masking import SecretMask
from runkeel.models.wire import ModelError

_LONGEST_WAIT_SECONDS = 20
# Each function may be asked twice for one call. All of that ends before the call's own time-out
# would, since that one is charged.
_SHARE_OF_TIMEOUT = 0.2

# Makes the `ctx` of the run whose call it is. Few models need one.
MakeContext = Callable[[], ToolContext]
NO_RUN: MakeContext = partial(ToolContext, run_id="")


@dataclass(frozen=True, repr=False)
class Issued:
    """What a model's functions gave for one call."""

    key: str | None  # None where no function gives the key.
    headers: dict[str, str]

    def redact(self, text: str) -> str:
        return SecretMask(may_hold_secrets=[self.key or "", *self.headers.values()]).redact(text)


class Credentials:
    """The `api_key` and the `headers` of one model, as far as they are functions."""

    def __init__(self, model: Model) -> None:
        timeout = as_seconds("timeout", model.timeout)
        seconds = min(_LONGEST_WAIT_SECONDS, timeout * _SHARE_OF_TIMEOUT)
        self._key = self._headers = None
        if callable(model.api_key):
            self._key = _Source("api_key", model.api_key, KEY_VALUE, seconds)
        if callable(model.headers):
            self._headers = _Source("headers", model.headers, HEADER_VALUES, seconds)

    def function_ids(self, *, for_key: bool) -> tuple[int, ...]:
        """Return what identifies the functions that `ask` would call."""
        sources = (self._key if for_key else None, self._headers)
        return tuple(id(source.function) for source in sources if source)

    async def ask(self, make_context: MakeContext, *, for_key: bool) -> Issued | None:
        """Return what the functions give now, or None if there is none. Raises `ModelError`.

        Args:
            for_key: False for a call that is made with a tenant's key.
        """
        key_source = self._key if for_key else None
        if key_source is None and self._headers is None:
            return None
        key = (await key_source.value(make_context)).strip() if key_source else None
        headers = await self._headers.value(make_context) if self._headers else {}
        return Issued(key, {name: value.strip() for name, value in headers.items()})


class _Source:
    """One function. Calls that need its value at the same moment share one answer.

    So a slow identity service gets one request from a worker, and not one from each run. But a
    function of `ctx` answers for one run, and so is asked by each call.
    """

    def __init__(
        self, name: str, function: Callable[[], Any], must_be: MustBe, seconds: float
    ) -> None:
        self._name = name
        self.function = function
        self._takes_context = takes_context(function)
        self._must_be = must_be
        self._seconds = seconds
        self._asking: asyncio.Task[Any] | None = None

    async def value(self, make_context: MakeContext) -> Any:
        if self._takes_context:
            answer = await asyncio.create_task(self._ask(make_context()))
        else:
            if self._asking is None or self._asking.done():
                self._asking = asyncio.create_task(self._ask())
            answer = await asyncio.shield(self._asking)
        if isinstance(answer, ModelError):  # Each caller gets its own, since callers add to it.
            raise ModelError(answer.reason, answer.message)
        return answer

    async def _ask(self, *arguments: Any) -> Any:
        """Return the value, or the error to raise. The function's own words may hold a secret."""
        where = f"the model's {self._name} function"
        limit = asyncio.timeout(self._seconds)
        try:
            async with limit:
                value = await self._call(*arguments)
        except BaseException as error:  # Not even `sys.exit()` in it may end the worker.
            task = asyncio.current_task()
            if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
                raise
            problem = f"failed ({type(error).__name__})"
            if limit.expired():
                problem = f"gave nothing within {self._seconds:.3g} s"
            unexpected.report("a model's credentials could not be had", error, hook=self._name)
            # Whoever issues the tokens is away, which is an outage like the provider's own.
            return ModelError("connection", f"{where} {problem}")
        try:
            self._must_be.check(f"what {where} returns", value)
        except DefinitionError as error:
            return ModelError("invalid_key", str(error))
        return value

    async def _call(self, *arguments: Any) -> Any:
        if inspect.iscoroutinefunction(self.function):
            return await self.function(*arguments)
        # A limiter of its own, so that it never waits for a thread that users' code holds.
        value = await to_thread.run_sync(
            self.function, *arguments, abandon_on_cancel=True, limiter=CapacityLimiter(1)
        )
        return await value if inspect.isawaitable(value) else value
