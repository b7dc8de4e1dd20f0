"""The response that sends server-sent events, for as long as its reader and their login last."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress

import anyio
from sse_starlette import EventSourceResponse, ServerSentEvent
from sse_starlette.sse import SendTimeoutError
from starlette.types import Receive, Scope, Send

from runkeel.core.jsontext import Json, dumps
from runkeel_gateway.access import Access
from runkeel_gateway.errors import ErrorBody, Problem, problem_of

Events = AsyncGenerator[ServerSentEvent, None]


def server_sent(data: Json, *, name: str | None = None, id: str | None = None) -> ServerSentEvent:
    """Return one event. Its JSON is one line of ASCII, so no text in it can begin another."""
    return ServerSentEvent(dumps(data), event=name, id=id, sep="\n")


def _error_event(problem: Problem) -> ServerSentEvent:
    return server_sent(ErrorBody(error=problem).model_dump(), name="gateway.error")


class EventStream(EventSourceResponse):
    """A stream of events, whose route has called `access.hold_stream()`.

    It ends when the events do, when its reader goes or stops reading, and at the limit on its age.
    If it ends because the login has, or on an error, its last event is made by `error_event`.
    """

    def __init__(
        self,
        access: Access,
        events: Events,
        error_event: Callable[[Problem], ServerSentEvent] = _error_event,
    ) -> None:
        self._access = access
        self._events = events
        self._error_event = error_event
        self._sender, receiver = anyio.create_memory_object_stream[ServerSentEvent]()
        super().__init__(receiver, sep="\n", send_timeout=access.limits.stall_seconds)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # The events are read in a plain task. It is cancelled once, and so can still clean up,
        # which a task of the response's own could not: each of its awaits would be cancelled.
        reading = asyncio.create_task(self._pass_events_on())
        try:
            with suppress(SendTimeoutError):  # The server then closes the connection.
                await super().__call__(scope, receive, send)
        finally:
            reading.cancel()
            await asyncio.wait([reading])

    async def _pass_events_on(self) -> None:
        with self._sender, suppress(anyio.BrokenResourceError):  # The reader has gone.
            if problem := await self._pass_on_while_let_in():
                await self._sender.send(self._error_event(problem))

    async def _pass_on_while_let_in(self) -> Problem | None:
        """Send the events until they or the stream's time end. Return what cut them short."""
        time_left = asyncio.timeout(self._access.limits.max_stream_seconds)
        try:
            async with time_left, self._access.while_let_in(), aclosing(self._events):
                async for event in self._events:
                    await self._sender.send(event)
        except anyio.BrokenResourceError:
            raise
        except Exception as error:
            return None if time_left.expired() else problem_of(error)
        return None
