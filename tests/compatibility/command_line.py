"""The commands, their flags, and the variables that stand for flags."""

import enum
import inspect
import typing

import typer.main

from runkeel_cli import exits
from runkeel_cli.app import app
from tests.compatibility.items import Item

ROOT = typer.main.get_command(app)
_TYPES = {str: "text", int: "integer", float: "number", bool: "flag"}


def commands() -> list[Item]:
    return [
        Item(f"runkeel {name}", inspect.cleandoc(command.help), parts=_parameters(command))
        for name, command in ROOT.commands.items()
    ]


def settings() -> list[Item]:
    """Return the environment variables, in the worker's words where several commands read one."""
    found: dict[str, Item] = {}
    for command in (ROOT.commands["worker"], *ROOT.commands.values()):
        for parameter in command.params:
            if parameter.envvar and parameter.envvar not in found:
                item = found[parameter.envvar] = _parameter(parameter)
                item.name, item.fixed = parameter.envvar, item.name
    return list(found.values())


def exit_statuses() -> list[Item]:
    return [Item(name, fixed=str(value)) for name, value in vars(exits).items() if name.isupper()]


def _parameters(command) -> list[Item]:
    items = [_parameter(each) for each in command.params if not each.hidden]
    for place, item in enumerate((each for each in items if not each.name.startswith("-")), 1):
        item.fixed = f"position {place}"
    return items


def _parameter(parameter) -> Item:
    name, *aliases = [*parameter.opts, *parameter.secondary_opts]
    shown = parameter.show_default
    default = shown if isinstance(shown, str) else parameter.default
    return Item(
        name if name.startswith("-") else name.upper(),
        parameter.help or "",
        _alternatives(parameter.type_descriptor.annotation),
        required=parameter.required,
        default=None if default is None or default is False else str(default),
        fixed=" ".join([*aliases, parameter.envvar] if parameter.envvar else aliases),
    )


def _alternatives(annotation) -> list[str]:
    if isinstance(annotation, enum.EnumType):
        return [each.value for each in annotation]
    if typing.get_origin(annotation) is typing.Literal:
        return list(typing.get_args(annotation))
    if typing.get_origin(annotation) is list:
        return _alternatives(typing.get_args(annotation)[0])
    return [_TYPES.get(annotation) or annotation.__name__.lower()]
