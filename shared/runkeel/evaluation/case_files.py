"""Reading a file of cases, and checking each against the agents. Errors name case and field."""

from collections import Counter
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from runkeel.definitions.tool import Tool
from runkeel.engine.agents import PreparedAgent
from runkeel.errors import RunkeelError
from runkeel.evaluation.cases import Case, expected_calls, tools_named
from runkeel.evaluation.documents import read_document
from runkeel.messages.problems import describe

MAX_CASES = 10_000


def read_cases(path: Path) -> list[Case]:
    """Return a file's cases, or raise `RunkeelError` for its first mistake."""
    document = read_document(path)
    shared = {}
    if isinstance(document, dict) and "cases" in document:
        shared = {name: value for name, value in document.items() if name != "cases"}
        if unknown := shared.keys() - {"agent"}:
            raise RunkeelError(f"{path}: {min(unknown)[:80]}: unknown field beside `cases`")
        document = document["cases"]
    if not document:
        raise RunkeelError(f"{path}: has no cases")
    if not isinstance(document, list):
        raise RunkeelError(f"{path}: must be a list of cases, or have one under `cases`")
    if len(document) > MAX_CASES:
        raise RunkeelError(f"{path}: has {len(document)} cases; the limit is {MAX_CASES}")
    cases = [_read_case(path, number, given, shared) for number, given in enumerate(document, 1)]
    for name, count in Counter(case.name for case in cases).items():
        if count > 1:
            raise RunkeelError(f"{path}: case {name!r}: name: {count} cases have it")
    return cases


def _read_case(path: Path, number: int, given: Any, shared: dict[str, Any]) -> Case:
    if not isinstance(given, dict):
        raise RunkeelError(f"{path}: case {number}: must have a name, an input and `expect`")
    try:
        return Case.model_validate(shared | given)
    except ValidationError as error:
        name = f" ({str(given['name'])[:80]!r})" if given.get("name") else ""
        raise RunkeelError(f"{path}: case {number}{name}: {describe(error)}") from None


def resolve_case(case: Case, served: Mapping[str, PreparedAgent]) -> Case:
    """Return the case with its agent named, or refuse it if it names what the agents lack.

    With a misspelt tool or argument, `not_called` would otherwise always pass.
    """
    where = f"case {case.name!r}"
    if case.agent is None and len(served) == 1:
        case = case.model_copy(update={"agent": next(iter(served))})
    if case.agent is None:
        raise RunkeelError(f"{where}: agent: required, to choose among {', '.join(served)}")
    if case.agent not in served:
        raise RunkeelError(f"{where}: agent: {_no_such(case.agent, list(served))}")
    tools = [tool for agent in served.values() for tool in agent.tools.values()]
    _check_tool_names(where, case, tools)
    _check_argument_names(where, case, tools)
    return case


def _check_tool_names(where: str, case: Case, tools: Sequence[Tool]) -> None:
    names = sorted({tool.name for tool in tools})
    for field, name in tools_named(case):
        if name not in names:
            raise RunkeelError(f"{where}: {field}: {_no_such(name, names)}")
    for name in case.results:
        if all(tool.local for tool in tools if tool.name == name):
            raise RunkeelError(f"{where}: results: {name!r} is runkeel's own, and always runs")


def _check_argument_names(where: str, case: Case, tools: Sequence[Tool]) -> None:
    for field, calls in expected_calls(case).items():
        for call in calls:
            schemas = [tool.schema for tool in tools if tool.name == call.tool]
            known = [name for schema in schemas for name in schema.get("properties", ())]
            takes_no_others = all(schema.get("additionalProperties") is False for schema in schemas)
            unknown = call.arguments.keys() - known
            if takes_no_others and unknown:
                problem = _no_such(min(unknown), known)
                raise RunkeelError(f"{where}: {field}: {call.tool}'s arguments: {problem}")


def _no_such(name: str, known: Sequence[str]) -> str:
    """Return the words for a name that is not known, with the likeliest that is."""
    if close := get_close_matches(name, known, 1):
        return f"there is no {name[:80]!r}: did you mean {close[0]!r}?"
    return f"there is no {name[:80]!r}, only: {', '.join(known) or 'nothing'}"
