"""The context that tools, hooks and guardrails are given, and the errors that they may raise."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic

from typing_extensions import TypeVar

from runkeel.core.jsontext import Json
from runkeel.core.limits import Duration, as_seconds
from runkeel.errors import DefinitionError, RunkeelError

if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine

Deps = TypeVar("Deps", default=Any)


class ToolError(Exception):
    """Nothing happened. The model is told this error's text."""


class Retryable(Exception):
    """Nothing happened, and another try may work.

    Args:
        after: The next try comes no sooner than this, in seconds or as a `timedelta`. The run
            takes no slot meanwhile.
    """

    after: float | None = None

    def __init__(self, *args: object, after: Duration | None = None) -> None:
        super().__init__(*args)
        if isinstance(after, timedelta):
            after = after.total_seconds()
        if isinstance(after, int | float) and after <= 0:
            self.after = 0  # A time that was worked out from a clock may have passed already.
        elif after is not None:
            self.after = as_seconds("Retryable: after", after)


class Fatal(ToolError):
    """Nothing happened, and the run fails as `tool_failed`. A `retry` makes the call again."""


class Repair(Exception):
    """From an output guardrail: send the answer back to the model with this error's text."""


class Blocked(Exception):
    """From a guardrail: end the run as `guardrail`, with this error's text."""


@dataclass(frozen=True)
class ToolResult:
    """A call that the run has made."""

    tool: str
    arguments: Json
    outcome: str
    content: str


@dataclass(kw_only=True)
class ToolContext(Generic[Deps]):
    """What the runtime knows about a call. The model never sees it.

    Args:
        idempotency_key: The same on every attempt of one call, or of one business action until
            a call for it has definitely failed.
        context: The request's `context`.
        deps: What the module's `lifespan` yields, or a `Worker`'s `deps`. `ToolContext[Deps]` gives
            it a type.
        approved_by: The names of those who said yes to the call, in order. Empty if nobody has.
    """

    run_id: str
    tenant: str = "default"
    idempotency_key: str = ""
    context: Json = field(default_factory=dict)
    deps: Deps = None  # type: ignore[assignment]
    dry_run: bool = False
    approved_by: list[str] = field(default_factory=list)
    _open_state: Callable[[], Any] = field(default=lambda: None, repr=False)
    _results: Callable[[], list[ToolResult]] = field(default=list, repr=False)
    _on_progress: Callable[[str], None] | None = field(default=None, repr=False)
    _connection: "AsyncConnection | None" = field(default=None, repr=False)
    # For runkeel's own toolkits: the `Database`, and the run's row in it.
    _database: Any = field(default=None, repr=False)
    _row: int = field(default=0, repr=False)

    @cached_property
    def state(self) -> Any:
        """A copy of the agent's state. Changes commit with the call's result."""
        return self._open_state()

    @property
    def results(self) -> list[ToolResult]:
        """The run's finished calls, oldest first."""
        return self._results()

    def progress(self, text: str) -> None:
        """Tell whoever follows a streamed run how the tool is getting on, in 2,000 characters.

        It returns at once, in a sync tool as in an async one. Outside a tool it does nothing.
        """
        if on_progress := self._on_progress:
            on_progress(str(text))

    @property
    def connection(self) -> "AsyncConnection":
        """The open transaction of a transactional tool, which runkeel commits."""
        if self._connection is None:
            raise RunkeelError('only a tool with effect="transactional" has ctx.connection')
        return self._connection

    @property
    def engine(self) -> "AsyncEngine":
        """runkeel's database, in which a tool or hook can read what transactional tools wrote.

        A transactional tool should read on `connection`, and its `on_done` should not use this.
        Both run while a connection is held, and would wait for a second one from the same pool.
        """
        if self._database is None:
            raise RunkeelError("ctx.engine exists only in a run")
        engine: AsyncEngine = self._database.engine
        return engine


def refuse_async(where: str, function: object) -> None:
    """Refuse an async function where it would not be awaited, and its coroutine taken for yes."""
    if inspect.iscoroutinefunction(function):
        raise DefinitionError(f"{where} must be a plain function, not an async one")


# A function of the context and a call's arguments. It may be async.
Hook = Callable[[ToolContext, Json], Any]
