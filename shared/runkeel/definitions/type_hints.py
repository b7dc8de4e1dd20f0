"""Resolving a function's type hints, among them those that are text and name no global."""

import ast
import inspect
import re
import sys
import typing
from collections.abc import Iterator
from types import SimpleNamespace, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from runkeel.definitions.context import ToolContext

_NAMES_THE_CONTEXT = re.compile(
    r"((\w+\.)*(Optional|Annotated)\[|['\"]|None *\| *)*(\w+\.)*ToolContext\b"
)


class TypeHints:
    """The hints of one function, each resolved only when it is asked for.

    So a return type, or a parameter that a partial has fixed, need not exist at run time.
    """

    def __init__(self, function: Any, owner: type | None) -> None:
        self._module = sys.modules.get(getattr(function, "__module__", ""))
        self._globals = getattr(function, "__globals__", getattr(self._module, "__dict__", {}))
        # What the function's author could name, beside the module's globals.
        self.names: dict[str, Any] = _enclosing_names(function, owner)
        try:
            self._from_globals = typing.get_type_hints(function, include_extras=True)
        except Exception:
            self._from_globals = {}

    def of(self, parameter: inspect.Parameter) -> Any:
        """Return a parameter's type. A hint is an expression, so this may raise anything."""
        if parameter.name in self._from_globals:
            return self._from_globals[parameter.name]
        holder = SimpleNamespace(__annotations__={"hint": parameter.annotation})
        while True:
            try:
                hints = typing.get_type_hints(
                    holder, self._globals, self.names, include_extras=True
                )
                return hints["hint"]
            except NameError as error:
                text = getattr(parameter.annotation, "__forward_arg__", parameter.annotation)
                if isinstance(text, str) and _NAMES_THE_CONTEXT.match(text):
                    return ToolContext
                if not error.name or error.name in self.names or not self._import(error.name):
                    raise

    def _import(self, name: str) -> bool:
        """Make the import of a name that the module left to type checkers, if there is one."""
        for statement in _type_checking_imports(self._module):
            for alias in statement.names:
                if (alias.asname or alias.name.partition(".")[0]) == name:
                    statement.names = [alias]
                    code = compile(ast.Module([statement], []), "<type hints>", "exec")
                    exec(code, self._globals, self.names)
        return name in self.names


def is_context(hint: Any) -> bool:
    """Return whether a hint is `ToolContext`, perhaps optional, annotated or with a `Deps`."""
    origin = get_origin(hint)
    if origin is Annotated:
        return is_context(get_args(hint)[0])
    if origin in (Union, UnionType):
        return all(each is type(None) or is_context(each) for each in get_args(hint))
    if hasattr(hint, "__value__"):  # An alias from a `type` statement.
        return is_context(hint.__value__)
    return (origin or hint) is ToolContext


def note_in(hint: Any) -> str | None:
    """Return the description in `Annotated[int, "How many."]` or `Annotated[int, Doc(...)]`."""
    extras = get_args(hint)[1:] if get_origin(hint) is Annotated else ()
    notes = (getattr(extra, "documentation", extra) for extra in extras)
    return next((note for note in notes if isinstance(note, str)), None)


def _enclosing_names(function: Any, owner: type | None) -> dict[str, Any]:
    """Return the names in the functions and the class inside which a function is defined."""
    names: dict[str, Any] = {}
    if inspect.isfunction(function):
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            try:
                names[name] = cell.cell_contents
            except ValueError:  # Not assigned yet, such as the name of the tool itself.
                continue
        frame = inspect.currentframe()
        while frame := frame and frame.f_back:
            encloses = function.__qualname__.startswith(f"{frame.f_code.co_qualname}.")
            if encloses and frame.f_globals is function.__globals__:
                names = {**frame.f_locals, **names}
    for base in owner.__mro__ if owner else ():
        names |= {name: each for name, each in vars(base).items() if isinstance(each, type)}
    return names | {each.__name__: each for each in getattr(function, "__type_params__", ())}


def _type_checking_imports(module: Any) -> Iterator[ast.Import | ast.ImportFrom]:
    try:
        tree = ast.parse(inspect.getsource(module))
    except (OSError, TypeError):
        return
    for block in ast.walk(tree):
        if isinstance(block, ast.If) and ast.unparse(block.test).endswith("TYPE_CHECKING"):
            yield from (
                each for each in block.body if isinstance(each, ast.Import | ast.ImportFrom)
            )
