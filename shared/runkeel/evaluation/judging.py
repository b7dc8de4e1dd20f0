"""Judging a trial: a line of text for each way in which it falls short of its case."""

import json
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

from runkeel.core.jsontext import as_text, digest
from runkeel.evaluation.cases import Case, Expectation, ExpectedAnswer, ExpectedCall
from runkeel.evaluation.trials import MadeCall, Trial, json_or_text

_MAX_SHOWN_CALLS = 10
_MAX_SHOWN_CHARS = 200
_GAVE_DATA = ("done", "reused")
# Models write curly quotes and non-breaking hyphens where people type plain ones.
_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2011\u2013", "''\"\"---")


def judge(case: Case, trial: Trial) -> list[str]:
    """Return a trial's failures, of which one that passes has none."""
    expect = case.expect
    failures = [
        *_judge_ending(expect, trial),
        *_judge_calls(expect, trial),
        *_judge_ceilings(expect, trial),
    ]
    if trial.answer is not None:
        failures += _judge_answer(expect.answer, trial.answer)
        failures += _judge_sources(case, trial)
    elif trial.status == expect.status and expect.answer.model_fields_set:
        failures.append("answer: there is none")
    return failures


def _judge_ending(expect: Expectation, trial: Trial) -> Iterator[str]:
    if trial.status != expect.status:
        why = f" ({trial.error['code']}: {trial.error['message']})" if trial.error else ""
        if trial.waits_for:
            why = f" for {', '.join(trial.waits_for)}, which the case does not answer"
        yield f"status: expected {expect.status}, but it is {trial.status}{why}"
    elif expect.error and trial.error and trial.error["code"] != expect.error:
        yield f"error: expected {expect.error}, but it is {trial.error['code']}"


def _judge_calls(expect: Expectation, trial: Trial) -> Iterator[str]:
    made = trial.calls
    if missing := _first_missing(expect.calls, made):
        is_out_of_order = any(_call_matches(call, missing) for call in made)
        place = " at its place in the order" if is_out_of_order else ""
        yield f"calls: expected {_show_calls([missing])}{place}, but it made {_show_calls(made)}"
    elif expect.no_other_calls and len(made) > len(expect.calls):
        expected = _show_calls(expect.calls)
        yield f"no_other_calls: expected {expected}, but it made {_show_calls(made)}"

    banned = [call for call in made if any(_call_matches(call, each) for each in expect.not_called)]
    if banned:
        yield f"not_called: it made {_show_calls(banned)}"

    asked = [call for call in made if call.asked_approval]
    if expect.approvals is not None and not (
        len(asked) == len(expect.approvals) and all(map(_call_matches, asked, expect.approvals))
    ):
        expected = _show_calls(expect.approvals)
        yield f"approvals: expected {expected}, but it asked for {_show_calls(asked)}"
    if expect.questions not in (None, len(trial.questions)):
        yield f"questions: expected {expect.questions}, but it asked {len(trial.questions)}"


def _first_missing(expected: list[ExpectedCall], made: list[MadeCall]) -> ExpectedCall | None:
    """Return the first expected call that was not made after those that come before it."""
    later_calls = iter(made)  # Each search goes on from where the last one stopped.
    for wanted in expected:
        if not any(_call_matches(call, wanted) for call in later_calls):
            return wanted
    return None


def _judge_ceilings(expect: Expectation, trial: Trial) -> Iterator[str]:
    if expect.max_steps is not None and trial.steps > expect.max_steps:
        yield f"max_steps: expected at most {expect.max_steps}, but it took {trial.steps}"
    ceiling = expect.max_cost_usd
    if ceiling is not None:
        if trial.cost_usd is None:
            yield "max_cost_usd: the model has no known price, so its cost cannot be judged"
        elif Decimal(trial.cost_usd) > ceiling:
            yield f"max_cost_usd: expected at most {ceiling}, but it cost {trial.cost_usd}"


def _judge_answer(expected: ExpectedAnswer, answer: Any) -> Iterator[str]:
    text = _searchable_text(answer)
    for part in expected.contains:
        if _normalise(part) not in text:
            yield f"answer.contains: {part!r} is missing"
    for part in expected.not_contains:
        if _normalise(part) in text:
            yield f"answer.not_contains: {part!r} is there"
    for pattern in expected.matches:
        if not re.search(pattern, text, re.IGNORECASE):
            yield f"answer.matches: nothing matches {pattern}"
    for pattern in expected.not_matches:
        if found := re.search(pattern, text, re.IGNORECASE):
            yield f"answer.not_matches: {found[0][:_MAX_SHOWN_CHARS]!r} matches {pattern}"
    for name, value in expected.fields.items():
        if not _contains(answer, {name: value}):
            actual = answer.get(name) if isinstance(answer, dict) else None
            wanted = _show_value(value)
            yield f"answer.fields: {name} should be {wanted}, but it is {_show_value(actual)}"


def _judge_sources(case: Case, trial: Trial) -> Iterator[str]:
    """Check the answer against what the tools and the person said in this very trial."""
    text = _searchable_text(trial.answer)
    data = [
        (call.tool, json_or_text(call.result or ""))
        for call in trial.calls
        if call.outcome in _GAVE_DATA
    ]
    for path in case.expect.answer.quotes:
        tool, *fields = path.split(".")
        results = [result for name, result in data if name == tool]
        values = list(_values_at(results[-1], fields)) if results else []
        if not values:
            yield f"answer.quotes: no call gave {path}"
        for value in values:
            if not _says(text, _normalise(as_text(value))):
                shown = _show_value(value)
                yield f"answer.quotes: {path} is {shown}, which the answer does not say"
    sources = _searchable_text(
        [case.earlier, case.input, case.answers, [result for _, result in data]]
    )
    for pattern in case.expect.answer.grounded:
        claims = {found[0] for found in re.finditer(pattern, text, re.IGNORECASE)}
        for claim in sorted(claims):
            if not _says(sources, claim):
                shown = repr(claim[:_MAX_SHOWN_CHARS])
                yield f"answer.grounded: {shown} comes from no tool and no person"


def _values_at(value: Any, fields: Sequence[str]) -> Iterator[Any]:
    """Yield the plain values at a path, through every item of a list on the way."""
    if isinstance(value, list):
        for item in value:
            yield from _values_at(item, fields)
    elif isinstance(value, dict) and fields:
        yield from _values_at(value.get(fields[0]), fields[1:])
    elif isinstance(value, dict):
        yield from _values_at(list(value.values()), ())
    elif value is not None and not fields:
        yield value


def _searchable_text(value: Any) -> str:
    """Return all the plain values within a value as one normalised text."""
    return _normalise(" ; ".join(as_text(each) for each in _values_at(value, ())))


def _normalise(text: str) -> str:
    return " ".join(text.translate(_TYPOGRAPHY).casefold().split())


def _says(text: str, part: str) -> bool:
    """Return whether text has a part whole: 1200 does not say 12, nor `reopened` `open`."""
    before = r"(?<![^\W_])" if part[:1].isascii() and part[:1].isalnum() else ""
    after = r"(?![^\W_])" if part[-1:].isascii() and part[-1:].isalnum() else ""
    return re.search(before + re.escape(part) + after, text) is not None


def _call_matches(call: MadeCall, wanted: ExpectedCall) -> bool:
    return (
        call.tool == wanted.tool
        and wanted.outcome in (None, call.outcome)
        and (not wanted.arguments or _contains(call.arguments, wanted.arguments))
    )


def _contains(actual: Any, wanted: Any) -> bool:
    """Return whether a value equals `wanted`, leaving out the fields that `wanted` lacks."""
    if isinstance(wanted, dict):
        return isinstance(actual, dict) and all(
            _contains(actual.get(name), value) for name, value in wanted.items()
        )
    return digest(actual) == digest(wanted)


def _show_calls(calls: Sequence[MadeCall | ExpectedCall]) -> str:
    text = ", ".join(_show_call(call) for call in calls[:_MAX_SHOWN_CALLS]) or "none"
    if len(calls) > _MAX_SHOWN_CALLS:
        text += f" and {len(calls) - _MAX_SHOWN_CALLS} more"
    return text


def _show_call(call: MadeCall | ExpectedCall) -> str:
    arguments = _show_value(call.arguments) if call.arguments else ""
    outcome = f" -> {call.outcome}" if call.outcome else ""
    return f"{call.tool}({arguments}){outcome}"


def _show_value(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _MAX_SHOWN_CHARS else text[:_MAX_SHOWN_CHARS] + "…"
