"""A file of cases, with each mistake named by case and field."""

from collections import Counter
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from runkeel.definitions.served import Served
from runkeel.errors import RunkeelError
from runkeel.evaluation.cases import Case, tools_named
from runkeel.evaluation.documents import read_document
from runkeel.messages.problems import describe

MAX_CASES = 10_000


def read_cases(path: Path) -> list[Case]:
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
    cases = [_case(path, number, given, shared) for number, given in enumerate(document, 1)]
    for name, count in Counter(case.name for case in cases).items():
        if count > 1:
            raise RunkeelError(f"{path}: case {name!r}: name: {count} cases have it")
    return cases


def _case(path: Path, number: int, given: Any, shared: dict[str, Any]) -> Case:
    if not isinstance(given, dict):
        raise RunkeelError(f"{path}: case {number}: must have a name, an input and `expect`")
    try:
        return Case.model_validate(shared | given)
    except ValidationError as error:
        name = f" ({str(given['name'])[:80]!r})" if given.get("name") else ""
        raise RunkeelError(f"{path}: case {number}{name}: {describe(error)}") from None


def fit(case: Case, served: Mapping[str, Served]) -> Case:
    """The case with its agent named. A misspelt tool is refused, or `not_called` would pass."""
    where = f"case {case.name!r}"
    if case.agent is None and len(served) == 1:
        case = case.model_copy(update={"agent": next(iter(served))})
    if case.agent is None:
        raise RunkeelError(f"{where}: agent: required, to choose among {', '.join(served)}")
    if case.agent not in served:
        raise RunkeelError(f"{where}: agent: {_unknown(case.agent, list(served))}")
    tools = [tool for each in served.values() for tool in each.tools.values()]
    names = sorted({tool.name for tool in tools})
    for field, name in tools_named(case):
        if name not in names:
            raise RunkeelError(f"{where}: {field}: {_unknown(name, names)}")
    for name in case.results:
        if all(tool.local for tool in tools if tool.name == name):
            raise RunkeelError(f"{where}: results: {name!r} is runkeel's own, and always runs")
    for field in ("calls", "not_called", "approvals"):
        for call in getattr(case.expect, field) or ():
            schemas = [tool.schema for tool in tools if tool.name == call.tool]
            known = [name for schema in schemas for name in schema.get("properties", ())]
            closed = all(schema.get("additionalProperties") is False for schema in schemas)
            if closed and (unknown := call.arguments.keys() - known):
                problem = _unknown(min(unknown), known)
                raise RunkeelError(f"{where}: expect.{field}: {call.tool}'s arguments: {problem}")
    return case


def _unknown(name: str, known: Sequence[str]) -> str:
    if close := get_close_matches(name, known, 1):
        return f"there is no {name[:80]!r}: did you mean {close[0]!r}?"
    return f"there is no {name[:80]!r}, only: {', '.join(known) or 'nothing'}"
