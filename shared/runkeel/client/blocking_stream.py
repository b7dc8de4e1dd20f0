"""A run's stream for code that has no event loop."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import nullcontext, suppress
from typing import Any, Self

from runkeel.client.run_stream import RunStream
from runkeel.errors import RunkeelError
from runkeel.messages.events import Event, RunFinished

# Runs async work on the client's thread, and returns its result.
Call = Callable[[Callable[[], Awaitable[Any]]], Any]


class BlockingRunStream:
    """`RunStream` for a `BlockingClient`. Iterate it with `for`, alone or inside `with`."""

    def __init__(self, stream: RunStream, call: Call) -> None:
        self._stream = stream
        self._call = call
        self._is_entered = False

    def __enter__(self) -> Self:
        self._call(self._stream.__aenter__)
        self._is_entered = True
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(RunkeelError):  # The client has been closed, and the stream with it.
            self._call(self._stream.__aexit__)

    def __iter__(self) -> Iterator[Event]:
        with nullcontext() if self._is_entered else self:
            yield from iter(lambda: self._call(lambda: anext(self._stream, None)), None)

    @property
    def run_id(self) -> str:
        """The run's id."""
        return self._stream.run_id

    @property
    def text(self) -> str:
        """The latest step's text so far. After the end it is the answer, if the run has one."""
        return self._stream.text

    @property
    def texts(self) -> dict[int, str]:
        """The text so far of each step that has any, by the step's number."""
        return self._stream.texts

    @property
    def result(self) -> RunFinished[Any] | None:
        """The data of `run.finished`, once that has been yielded."""
        return self._stream.result

    @property
    def position(self) -> str:
        """What `follow` takes as `after`, to go on behind the last thing that was yielded."""
        return self._stream.position
