"""Finding the handler of each command in the catalogue, and running it in a transaction."""

from collections.abc import Awaitable, Callable
from importlib import import_module
from typing import Any

from runkeel.brokers.base import Delivery
from runkeel.core.waits import DecisionCommand
from runkeel.core.wire.commands import Command
from runkeel.engine.commands import settle
from runkeel.engine.commands.context import CommandContext
from runkeel.engine.context import WorkerContext
from runkeel.engine.observer import CommandOutcome
from runkeel.messages.catalog import COMMAND_MODELS
from runkeel.messages.reading import Received

# Each handler takes its own type of command.
Handler = Callable[[CommandContext, Any], Awaitable[CommandOutcome]]


class Dispatcher:
    """Hands each command to its handler. A worker that lacks a handler does not start."""

    def __init__(self, worker: WorkerContext) -> None:
        self._worker = worker
        self._handlers = {name: _handler_of(model) for name, model in COMMAND_MODELS.items()}

    async def handle(self, delivery: Delivery, received: Received) -> CommandOutcome:
        """Commit what a command does, or raise `Rejected` and commit nothing."""
        command = received.command
        async with self._worker.db.transaction() as connection:
            context = CommandContext(self._worker, connection, received.traceparent, delivery)
            outcome = await self._handlers[command.name](context, command)
        for action in context.after_commit:
            action()
        self._worker.wake_scheduler_for(command.tenant, self._worker.db.clock())
        self._worker.wake_relay()
        return outcome


def _handler_of(model: type[Command]) -> Handler:
    if issubclass(model, DecisionCommand):
        return settle.handle
    handler: Handler = import_module(f"{__package__}.{model.name}").handle
    return handler
