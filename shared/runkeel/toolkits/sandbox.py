"""Model-written Python, run by pydantic-monty in a process of its own."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Unpack

from pydantic import Field

from runkeel.core.jsontext import Json
from runkeel.core.limits import Duration, as_seconds
from runkeel.definitions.context import ToolContext, ToolError
from runkeel.definitions.tool import Options, Tool, tool
from runkeel.field_checks import whole_number
from runkeel.toolkits.declarations import refuse_effect, require_extra

if TYPE_CHECKING:
    from pydantic_monty import AsyncMonty

_ERROR_CHARS = 2000


def run_python(code: Annotated[str, Field(max_length=100_000)]) -> None:
    """Run a Python program and get what it prints. Nothing is kept between calls.

    It is a subset of Python, with math, json, re and datetime, and with no third-party packages,
    generators, files, network or environment.

    Args:
        code: The program. It must print() its results.
    """


class Sandbox:
    """Gives an agent `run_python`, a `read` tool. It needs the `sandbox` extra.

    Args:
        max_seconds: How long one program may run.
        max_memory_bytes: How much memory one program may use.
        options: As for `@tool`. A program is stopped once it prints over `max_result_chars`.
    """

    def __init__(
        self,
        *,
        max_seconds: Duration = 5,
        max_memory_bytes: int = 64 * 1024 * 1024,
        **options: Unpack[Options],
    ) -> None:
        require_extra("Sandbox", "sandbox", "pydantic_monty")
        refuse_effect("Sandbox", options)
        self._seconds = as_seconds("Sandbox: max_seconds", max_seconds)
        whole_number().check("Sandbox: max_memory_bytes", max_memory_bytes)
        self._memory = max_memory_bytes
        options["effect"] = "read"
        options.setdefault("timeout", self._seconds + 60)  # It includes the wait for a process.
        self._tool = tool(run_python, **options)

    @asynccontextmanager
    async def open(self) -> AsyncIterator[list[Tool]]:
        from pydantic_monty import AsyncMonty

        # A process runs one program, so nothing of one tenant's is left for the next.
        async with AsyncMonty(max_checkouts_per_worker=1) as pool:
            yield [replace(self._tool, run=partial(self._run, pool), function=None)]

    async def _run(self, pool: "AsyncMonty", ctx: ToolContext, args: Json) -> str:
        from pydantic_monty import MontyCrashedError, MontyRuntimeError, MontySyntaxError

        limit = self._tool.max_result_chars
        printed = ""
        problem = ""
        cut_off = asyncio.timeout(None)  # Never expires, unless `collect` makes it.

        def collect(stream: str, text: str) -> None:
            nonlocal printed
            if len(printed) > limit:
                return
            printed += text
            if len(printed) > limit:
                # An exception from here would not stop the program, but a cancellation does.
                cut_off.reschedule(0)

        try:
            async with (
                pool.checkout(
                    limits={"max_feed_duration_secs": self._seconds, "max_memory": self._memory},
                    os_policy={"sleep": "zero"},
                ) as session,
                cut_off,
            ):
                # The last value is never used: it could be small in the sandbox, by sharing its
                # parts, and endless once written out. None spares the worker a copy of it.
                await session.feed_run(f"{args['code']}\n\nNone", print_callback=collect)
        except (MontyRuntimeError, MontySyntaxError) as error:
            problem = error.display()
        except MontyCrashedError as error:
            problem = "it passed its time limit" if error.timed_out else "the sandbox crashed"
        except TimeoutError:
            if not cut_off.expired():
                raise
        if len(printed) > limit:
            problem = f"it printed over {limit} characters, and was stopped"
        if problem and printed:
            raise ToolError(f"{_shorten(problem)}\nIt printed:\n{printed[:limit]}")
        if problem:
            raise ToolError(_shorten(problem))
        return printed or "[The program printed nothing. Use print() to see a result.]"


def _shorten(problem: str) -> str:
    """Cut out the middle of a long error, since a traceback's two ends say the most."""
    if len(problem) <= _ERROR_CHARS:
        return problem
    half = _ERROR_CHARS // 2
    return f"{problem[:half]}\n[…]\n{problem[-half:]}"
