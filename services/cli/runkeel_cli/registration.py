"""The decorator that makes an async function a command, and gives it the shared flags."""

import asyncio
import dataclasses
import functools
import inspect
import sys
from collections.abc import Callable, Coroutine, Mapping
from typing import Any

import typer

from runkeel.errors import RunkeelError
from runkeel_cli import exits
from runkeel_cli.context import CommandContext

# It returns an exit status, or None for success.
AsyncCommand = Callable[..., Coroutine[Any, Any, int | None]]

_SIGNING_FLAGS = ("by", "signing_key")


def command(
    app: typer.Typer, *, signed: bool = False, name: str | None = None
) -> Callable[[AsyncCommand], AsyncCommand]:
    """Register an async function whose first parameter is a `CommandContext`.

    The context's fields are added to the command's own flags. `--by` and `--signing-key` are
    added only with `signed`. A parameter whose type is a dataclass stands for a group of flags, one
    for each of its fields.
    """
    shared_flags = [
        flag for flag in _flags_of(CommandContext) if signed or flag.name not in _SIGNING_FLAGS
    ]

    def register(function: AsyncCommand) -> AsyncCommand:
        _, *parameters = inspect.signature(function).parameters.values()
        groups = {each.name: each.annotation for each in parameters if _is_group(each)}

        @functools.wraps(function)
        def run_command(**flags: Any) -> None:
            ctx = CommandContext(**{flag.name: flags.pop(flag.name) for flag in shared_flags})
            raise typer.Exit(asyncio.run(_run(function, ctx, flags, groups)))

        # typer reads a command's flags from its signature.
        own_flags = [each for each in parameters if each.name not in groups]
        grouped_flags = [flag for group in groups.values() for flag in _flags_of(group)]
        signature = inspect.Signature([*own_flags, *grouped_flags, *shared_flags])
        run_command.__signature__ = signature  # type: ignore[attr-defined]
        app.command(name)(run_command)
        return function

    return register


def _is_group(parameter: inspect.Parameter) -> bool:
    return dataclasses.is_dataclass(parameter.annotation)


def _flags_of(group: type[Any]) -> list[inspect.Parameter]:
    return [
        inspect.Parameter(
            field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=field.type
        )
        for field in dataclasses.fields(group)
    ]


async def _run(
    function: AsyncCommand,
    ctx: CommandContext,
    flags: dict[str, Any],
    groups: Mapping[str, type[Any]],
) -> int:
    """Run a command, report a worker's refusal of it, and return the exit status."""
    from runkeel.messages.reading import Rejected
    from runkeel_cli.terminal import describe_error, print_error, print_json

    _log_to_standard_error()
    _check_ids(flags | {"tenant": ctx.tenant})
    for name, group in groups.items():
        flags[name] = group(**{flag.name: flags.pop(flag.name) for flag in _flags_of(group)})
    try:
        return await function(ctx, **flags) or exits.OK
    except Rejected as error:
        if ctx.json:
            print_json({"error": {"code": error.code, "message": error.message}}, one_line=True)
        print_error(f"refused: {describe_error(error, ctx.tenant_or_default)}")
        return exits.REFUSED
    finally:
        await ctx.close()


def _log_to_standard_error() -> None:
    """Keep the adapters' logs out of standard output, where they would be among the results."""
    import structlog

    structlog.configure(
        wrapper_class=structlog.make_filtering_bound_logger("warning"),
        logger_factory=lambda *_: structlog.PrintLogger(sys.stderr),
    )


def _check_ids(flags: Mapping[str, Any]) -> None:
    """Refuse a malformed id. An empty one, from an unset shell variable, could match everything."""
    from runkeel.core.wire.fields import fits_id_field

    for name, value in flags.items():
        is_id = name.endswith(("_id", "agent", "tenant", "batch"))
        if is_id and value is not None and not fits_id_field(name, value):
            raise RunkeelError(f"{name}: {value[:80]!r} is not an id")
