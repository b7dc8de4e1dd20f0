"""A tool can be written in any of the ways in which Python programmers write a callable."""

from __future__ import annotations

import functools
import inspect
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Optional

import pytest
from pydantic import BaseModel, Field

import runkeel
from runkeel import Approval, RunkeelError, tool

if TYPE_CHECKING:
    from fractions import Fraction as Ratio

    from only_for_type_checkers import Absent

    from runkeel import ToolContext


async def result_of(declared, **given):
    result = declared.run(runkeel.ToolContext(run_id="r"), declared.arguments.parse(given))
    return await result if inspect.isawaitable(result) else result


def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def generic(ctx: ToolContext[Absent], word: str) -> Absent:
    return f"{ctx.run_id} {word}"


def optional(word: str, ctx: Optional[runkeel.ToolContext] = None):  # noqa: UP045
    return f"{ctx.run_id} {word}"


def annotated(word: str, *, ctx: Annotated[runkeel.ToolContext[int] | None, "hidden"] = None):
    return f"{ctx.run_id} {word}"


def positional(ctx: ToolContext, word: str, /, **_):
    return f"{ctx.run_id} {word}"


async def with_account(account: Absent, word: str, region: Absent = None):
    """Look a word up."""
    return f"{account} {word}"


class Shelf:
    """Look a word up."""

    prefix = "r"

    async def __call__(self, word: str):
        return f"{self.prefix} {word}"

    @logged
    def method(self, word: str):
        return f"{self.prefix} {word}"

    @classmethod
    def of_class(cls, word: str):
        return f"{cls.prefix} {word}"


PARTIAL = functools.partial(with_account, account="r", region="eu")


@pytest.mark.parametrize(
    "function",
    [
        generic,
        optional,
        annotated,
        positional,
        logged(generic),
        PARTIAL,
        logged(PARTIAL),
        functools.partial(with_account, "r", region="eu"),
        functools.update_wrapper(functools.partial(PARTIAL), with_account),
        Shelf(),
        Shelf().method,
        logged(Shelf().method),
        Shelf.of_class,
        functools.partial(Shelf.method, Shelf()),
        functools.cache(Shelf().method),
    ],
)
async def test_the_model_is_offered_only_what_it_is_to_fill_in(function):
    declared = tool(function, name="look_up")
    assert declared.schema["properties"] == {"word": {"type": "string"}}
    assert await result_of(declared, word="keel") == "r keel"


@pytest.mark.parametrize("function", [PARTIAL, Shelf()])
def test_a_partial_or_an_object_keeps_its_docstring_and_is_known_to_be_async(function):
    assert tool(function, name="a", effect="transactional").description == "Look a word up."


def test_a_name_and_a_description_replace_the_functions_own():
    assert tool(PARTIAL).name == "with_account"
    declared = tool(name="find", description="Find it.")(PARTIAL)
    assert (declared.name, declared.description) == ("find", "Find it.")


async def test_a_type_may_be_local_or_imported_only_for_type_checkers():
    class Size(BaseModel):
        width: int

    @dataclass
    class Box:
        size: Size

    @tool
    def scale(box: Box, by: Ratio):
        return box.size.width * by

    assert await result_of(scale, box={"size": {"width": 6}}, by="1/3") == 2


async def test_defaults_and_descriptions_are_read_from_wherever_they_are_written():
    @tool
    def search(
        word: Annotated[str, "What to find."],
        page: int = Field(1, description="Which page."),
        tags: list[str] = Field(default_factory=list),  # noqa: B008
        limit=10,
    ):
        return page, tags, limit

    assert search.schema["properties"]["word"]["description"] == "What to find."
    assert search.schema["properties"]["page"]["description"] == "Which page."
    assert await result_of(search, word="keel") == (1, [], 10)


@pytest.mark.parametrize(
    "parameters",
    [
        "Args:\n    word (str): What to find.",
        "Parameters\n----------\nword : str\n    What to find.",
        ":param word: What to find.",
        "@param word: What to find.",
    ],
)
def test_each_style_of_docstring_is_read(parameters):
    def find(word: str): ...

    find.__doc__ = f"Find a word.\n\n{parameters}"
    declared = tool(find)
    assert declared.description == "Find a word."
    assert declared.schema["properties"]["word"]["description"] == "What to find."


def unreadable(order: Absent): ...


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (unreadable, "parameter 'order': its type hint cannot be read: No module named"),
        (Shelf(), "needs name="),
        (Shelf.method, r"write tool\(instance.method\)"),
        (functools.partial(generic, wrod="x"), "unexpected keyword argument 'wrod'"),
    ],
)
def test_a_callable_that_cannot_be_a_tool_names_the_cause(function, cause):
    with pytest.raises(RunkeelError, match=cause):
        tool(function)


class Line(BaseModel):
    sku: str = Field(alias="SKU")
    count: int = 1


def test_a_fingerprint_is_what_release_0_1_0_stored():
    @tool(approval=Approval(approvers=["bob", "ann"]))
    def order(
        ctx: runkeel.ToolContext,
        lines: list[Line],
        note: Annotated[str, "For the packer.", Field(max_length=9)] = "",
        labels: list[str] = None,  # noqa: RUF013
    ): ...

    assert order.rule.fingerprint == "b89b79b6791bd52d"
