"""The public Python names, with their parameters and members."""

import dataclasses
import inspect
import json
import re
import types
import typing
from collections.abc import Callable
from datetime import timedelta
from functools import cached_property
from importlib import import_module

import docstring_parser
from pydantic import BaseModel

from runkeel import Tool
from runkeel.client.base import ClientBase
from runkeel.client.durable import DurableEvents
from runkeel.definitions.context import Deps, ToolResult
from runkeel.reports.readings import RunAttachment, RunMessage
from runkeel.store.schedule_listings import ScheduleSummary
from runkeel.testing.views import RunView
from runkeel.unexpected import Unexpected
from runkeel.worker.monitor import Probe
from tests.compatibility.items import Item

MODULES = ("runkeel", "runkeel.toolkits", "runkeel.testing", "runkeel_gateway")
# Users are handed these and never import them.
HANDED_OUT = {
    "runkeel": [DurableEvents, RunAttachment, RunMessage, ToolResult, ScheduleSummary, Probe],
    "runkeel.testing": [RunView, Unexpected],
}
NOT_CONSTRUCTED = ("Tool", "Conversation", "RunView", "ToolResult", "Rejected", "ScheduleSummary")
NOT_CONSTRUCTED += (
    "DurableEvents",
    "Probe",
    "RunStream",
    "Unexpected",
)
FIXED_EFFECT = ("Sandbox", "Workspace")
# Of these classes, the members that are for users. The rest serve the engine.
ONLY = {
    "Tool": ("name", "description", "schema", "effect", "__call__"),
    "Rejected": ("code", "message"),
    "HTTP": ("endpoint",),
    **dict.fromkeys(("MCP", "Sandbox", "Workspace", "Call"), ()),
}


def python_names() -> list[Item]:
    modules = []
    for name in MODULES:
        module = import_module(name)
        values = [getattr(module, each) for each in module.__all__] + HANDED_OUT.get(name, [])
        parts = [_class(x) if inspect.isclass(x) else _function(x.__name__, x) for x in values]
        modules.append(Item(name, inspect.getdoc(module), parts=parts))
    return modules


def _class(cls) -> Item:
    item = Item(cls.__name__, _about(cls))
    if issubclass(cls, BaseException):
        item.fixed = f"a kind of {cls.__base__.__name__}"
        if cls.__name__ == "Retryable":  # The only one that users raise with more than its text.
            item.parts = _parameters(cls.__init__, inspect.getdoc(cls))
    elif issubclass(cls, BaseModel):
        item.parts = [
            Item(name, field.description or "", alternatives(field.annotation), given=False)
            for name, field in cls.model_fields.items()
        ]
    elif item.name not in NOT_CONSTRUCTED:
        item.parts = _parameters(cls.__init__, inspect.getdoc(cls))
    if item.name in FIXED_EFFECT:
        item.parts = [part for part in item.parts if part.name != "effect"]
    taken = {part.name for part in item.parts}
    members = _members(cls)
    names = ONLY.get(item.name, [name for name in members if not name.startswith("_")])
    item.parts += [members[name]() for name in names if name not in taken]
    return item


def _members(cls) -> dict[str, Callable[[], Item]]:
    def attribute(name, annotation=inspect.Parameter.empty, about=""):
        return lambda: Item(name, about, alternatives(annotation), given=False)

    assigned = re.findall(r"self\.(\w+)(?=[\w, .]*(?::[^=\n]+)? = )", inspect.getsource(cls))
    members = {name: attribute(name) for name in assigned}
    if dataclasses.is_dataclass(cls):
        members |= {each.name: attribute(each.name, each.type) for each in dataclasses.fields(cls)}
    parts = [each for each in cls.__mro__ if issubclass(each, ClientBase)] or [cls]
    for name, value in (member for part in parts for member in vars(part).items()):
        if isinstance(value, property | cached_property):
            getter = value.fget if isinstance(value, property) else value.func
            members[name] = attribute(name, getter.__annotations__["return"], _about(value))
        elif inspect.isfunction(value) and name not in members:
            members[name] = lambda name=name, value=value: _function(name, value)
    return members


def _function(name, function) -> Item:
    parts = _parameters(function, inspect.getdoc(function))
    if name == "tool":  # Its options have their defaults in `Tool`.
        for part in parts[1:]:
            part.default = _default(getattr(Tool, part.name, None))
    returns = alternatives(inspect.signature(function).return_annotation)
    kind = "async function" if inspect.iscoroutinefunction(function) else "function"
    return Item(f"{name}()", _about(function), returns, fixed=kind, given=False, parts=parts)


def _parameters(function, doc) -> list[Item]:
    described = {p.arg_name: p.description for p in docstring_parser.parse(doc or "").params}
    parameters = inspect.signature(function).parameters.values()
    items = []
    for place, each in enumerate((p for p in parameters if not re.match("self$|_", p.name)), 1):
        if typing.get_origin(each.annotation) is typing.Unpack:
            options = typing.get_type_hints(typing.get_args(each.annotation)[0]).items()
            items += [Item(k, described.get(k, ""), alternatives(v)) for k, v in options]
            continue
        stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
        item = Item(stars + each.name, described.get(each.name, ""), alternatives(each.annotation))
        item.required = each.default is each.empty and not stars
        item.default = _default(each.default)
        if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD):
            item.fixed = f"position {place}"
        items.append(item)
    return items


def _default(value) -> str | None:
    if isinstance(value, timedelta):
        return f"{value.total_seconds():g}"
    if isinstance(value, str):
        return json.dumps(value)
    return repr(value) if isinstance(value, int | float | tuple | None) else None


def _about(value) -> str:
    doc = vars(value).get("__doc__") if inspect.isclass(value) else inspect.getdoc(value)
    if not doc or doc.startswith(f"{getattr(value, '__name__', '')}("):  # A dataclass's own.
        return ""
    return (docstring_parser.parse(inspect.cleandoc(doc)).description or "").strip()


def alternatives(annotation) -> list[str]:
    """Spelt the same on every version of Python."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if annotation is inspect.Parameter.empty:
        return []
    if annotation is Deps:  # It is `Any` unless a program says otherwise.
        return ["Any"]
    if origin is typing.Annotated:
        return alternatives(arguments[0])
    if origin is typing.Literal:
        return [json.dumps(value) for value in arguments]
    if origin in (typing.Union, types.UnionType):
        return list(dict.fromkeys(each for part in arguments for each in alternatives(part)))
    if origin is Callable:
        return ["Callable"]
    if origin:
        return [f"{origin.__name__}[{', '.join(' | '.join(alternatives(a)) for a in arguments)}]"]
    if isinstance(annotation, str | typing.ForwardRef):
        return getattr(annotation, "__forward_arg__", annotation).split(" | ")
    if annotation in (None, types.NoneType):
        return ["None"]
    return [getattr(annotation, "__name__", str(annotation))]
