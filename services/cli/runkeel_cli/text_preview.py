"""Showing a reply on a terminal while it is being written.

The preview is always erased again. What stays on the screen is printed from the record, so text
that a retry replaces is gone, and the output of a command is the same with or without it.
"""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

from rich.console import Console, Group
from rich.live import Live

from runkeel.client.client import Client
from runkeel.client.run_stream import RunStream
from runkeel.errors import RunkeelError
from runkeel_cli.terminal import Part, block_rows, safe_line, spinner, spinner_line

_MARGIN = safe_line(("│ ", "dim"))
_SPARE_ROWS = 3  # A preview that filled the screen could not be erased.
_REDRAW_SECONDS = 0.03


class TextPreview:
    """The end of the text that a run's model is writing. With no stream it shows none."""

    def __init__(self, console: Console, stream: RunStream | None = None) -> None:
        self._console = console
        self._stream = stream
        self._live: Live | None = None
        self._status: tuple[Part, ...] = ()
        self._step: int | None = None
        self._next_redraw: asyncio.TimerHandle | None = None

    @contextmanager
    def shown(self, *status: Part, step: int | None = None) -> Iterator[None]:
        """Show a step's text, or else the latest, above a status, for as long as the block lasts.

        What is printed meanwhile goes above it.
        """
        if self._stream is None:
            with spinner(self._console, *status, shown=bool(status)):
                yield
            return
        self._status, self._step = status, step
        live = Live(
            get_renderable=self._render,
            console=self._console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        try:
            with live:
                self._live = live
                live.refresh()
                yield
        finally:
            self._live = None

    async def keep_up(self) -> None:
        """Read the stream to its end. Whoever waits for the run's result reports any error."""
        assert self._stream is not None
        with suppress(RunkeelError):
            async for _ in self._stream:
                if self._next_redraw is None:
                    loop = asyncio.get_running_loop()
                    self._next_redraw = loop.call_later(_REDRAW_SECONDS, self._redraw)

    def _redraw(self) -> None:
        self._next_redraw = None
        if self._live:
            self._live.refresh()

    def _render(self) -> Group:
        assert self._stream is not None
        console = self._console
        text = self._stream.texts.get(self._step, "") if self._step else self._stream.text
        height = max(console.height - _SPARE_ROWS, 1)
        # Only as much is folded as could fill the rows that are shown.
        rows = block_rows(console, _MARGIN, text[-height * console.width :]) if text else []
        return Group(*rows[-height:], *([spinner_line(*self._status)] if self._status else []))


def can_preview(console: Console) -> bool:
    """Return whether text can be shown that may have to be taken back."""
    return console.is_terminal and not console.is_dumb_terminal


@asynccontextmanager
async def previewing(
    console: Console, client: Client, run_id: str, reply_to: str | None
) -> AsyncIterator[TextPreview]:
    """Yield a preview of a run that streams under `reply_to`. Enter it before the run is sent."""
    if reply_to is None or not can_preview(console):
        yield TextPreview(console)
        return
    async with client.follow(run_id, reply_to=reply_to) as stream:
        preview = TextPreview(console, stream)
        reading = asyncio.create_task(preview.keep_up())
        try:
            yield preview
        finally:
            reading.cancel()
            await asyncio.wait([reading])
