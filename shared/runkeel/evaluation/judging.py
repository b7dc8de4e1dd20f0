"""Where a trial falls short of what its case expects."""

import json
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

from runkeel.core.jsontext import as_text, digest
from runkeel.evaluation.cases import Case, Expectation, ExpectedAnswer, ExpectedCall
from runkeel.evaluation.trials import MadeCall, Trial, json_or_text

_GAVE_DATA = ("done", "reused")
# Models write curly quotes and non-breaking hyphens where people type plain ones.
_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2011\u2013", "''\"\"---")


def judge(case: Case, trial: Trial) -> list[str]:
    expect = case.expect
    failures = [*_ending(expect, trial), *_calls(expect, trial), *_ceilings(expect, trial)]
    if trial.answer is not None:
        failures += _answer(expect.answer, trial.answer)
        failures += _agreement(case, trial)
    elif trial.status == expect.status and expect.answer.model_fields_set:
        failures.append("answer: there is none")
    return failures


def _ending(expect: Expectation, trial: Trial) -> Iterator[str]:
    if trial.status != expect.status:
        why = f" ({trial.error['code']}: {trial.error['message']})" if trial.error else ""
        if trial.waits_for:
            why = f" for {', '.join(trial.waits_for)}, which the case does not answer"
        yield f"status: expected {expect.status}, but it is {trial.status}{why}"
    elif expect.error and trial.error and trial.error["code"] != expect.error:
        yield f"error: expected {expect.error}, but it is {trial.error['code']}"


def _calls(expect: Expectation, trial: Trial) -> Iterator[str]:
    made = trial.calls
    rest = iter(made)
    for wanted in expect.calls:
        if not any(_is(call, wanted) for call in rest):
            place = " at its place in the order" if any(_is(c, wanted) for c in made) else ""
            yield f"calls: expected {_shown([wanted])}{place}, but it made {_shown(made)}"
            break
    else:
        if expect.no_other_calls and len(made) > len(expect.calls):
            yield f"no_other_calls: expected {_shown(expect.calls)}, but it made {_shown(made)}"
    if banned := [c for c in made if any(_is(c, each) for each in expect.not_called)]:
        yield f"not_called: it made {_shown(banned)}"
    asked = [call for call in made if call.asked_approval]
    if expect.approvals is not None and not (
        len(asked) == len(expect.approvals) and all(map(_is, asked, expect.approvals))
    ):
        yield f"approvals: expected {_shown(expect.approvals)}, but it asked for {_shown(asked)}"
    if expect.questions not in (None, len(trial.questions)):
        yield f"questions: expected {expect.questions}, but it asked {len(trial.questions)}"


def _ceilings(expect: Expectation, trial: Trial) -> Iterator[str]:
    if expect.max_steps is not None and trial.steps > expect.max_steps:
        yield f"max_steps: expected at most {expect.max_steps}, but it took {trial.steps}"
    if (ceiling := expect.max_cost_usd) is not None:
        if trial.cost_usd is None:
            yield "max_cost_usd: the model has no known price, so its cost cannot be judged"
        elif Decimal(trial.cost_usd) > ceiling:
            yield f"max_cost_usd: expected at most {ceiling}, but it cost {trial.cost_usd}"


def _answer(expected: ExpectedAnswer, answer: Any) -> Iterator[str]:
    text = _words(answer)
    for part in expected.contains:
        if _plain(part) not in text:
            yield f"answer.contains: {part!r} is missing"
    for part in expected.not_contains:
        if _plain(part) in text:
            yield f"answer.not_contains: {part!r} is there"
    for pattern in expected.matches:
        if not re.search(pattern, text, re.IGNORECASE):
            yield f"answer.matches: nothing matches {pattern}"
    for pattern in expected.not_matches:
        if found := re.search(pattern, text, re.IGNORECASE):
            yield f"answer.not_matches: {found[0][:200]!r} matches {pattern}"
    for name, value in expected.fields.items():
        if not _has(answer, {name: value}):
            actual = answer.get(name) if isinstance(answer, dict) else None
            yield f"answer.fields: {name} should be {_brief(value)}, but it is {_brief(actual)}"


def _agreement(case: Case, trial: Trial) -> Iterator[str]:
    """The answer against the data that the tools gave in this very trial."""
    text = _words(trial.answer)
    data = [(c.tool, json_or_text(c.result or "")) for c in trial.calls if c.outcome in _GAVE_DATA]
    for path in case.expect.answer.quotes:
        tool, *fields = path.split(".")
        results = [result for name, result in data if name == tool]
        values = list(_at(results[-1], fields)) if results else []
        if not values:
            yield f"answer.quotes: no call gave {path}"
        for value in values:
            if not _says(text, _plain(as_text(value))):
                yield f"answer.quotes: {path} is {_brief(value)}, which the answer does not say"
    sources = _words([case.earlier, case.input, case.answers, [result for _, result in data]])
    for pattern in case.expect.answer.grounded:
        claims = {found[0] for found in re.finditer(pattern, text, re.IGNORECASE)}
        for claim in sorted(claims):
            if not _says(sources, claim):
                yield f"answer.grounded: {claim[:200]!r} comes from no tool and no person"


def _at(value: Any, fields: Sequence[str]) -> Iterator[Any]:
    """The plain values at a path, through every item of a list on the way."""
    if isinstance(value, list):
        for item in value:
            yield from _at(item, fields)
    elif isinstance(value, dict):
        yield from _at(value.get(fields[0]) if fields else list(value.values()), fields[1:])
    elif value is not None and not fields:
        yield value


def _words(value: Any) -> str:
    return _plain(" ; ".join(as_text(each) for each in _at(value, ())))


def _plain(text: str) -> str:
    return " ".join(text.translate(_TYPOGRAPHY).casefold().split())


def _says(text: str, part: str) -> bool:
    """As a whole: 1200 does not say 12, and `reopened` does not say `open`."""
    before = r"(?<![^\W_])" if part[:1].isascii() and part[:1].isalnum() else ""
    after = r"(?![^\W_])" if part[-1:].isascii() and part[-1:].isalnum() else ""
    return re.search(before + re.escape(part) + after, text) is not None


def _is(call: MadeCall, wanted: ExpectedCall) -> bool:
    return (
        call.tool == wanted.tool
        and wanted.outcome in (None, call.outcome)
        and (not wanted.arguments or _has(call.arguments, wanted.arguments))
    )


def _has(actual: Any, wanted: Any) -> bool:
    if isinstance(wanted, dict):
        return isinstance(actual, dict) and all(_has(actual.get(k), v) for k, v in wanted.items())
    return digest(actual) == digest(wanted)


def _shown(calls: Sequence[MadeCall | ExpectedCall]) -> str:
    shown = [
        f"{call.tool}({_brief(call.arguments) if call.arguments else ''})"
        + (f" -> {call.outcome}" if call.outcome else "")
        for call in calls[:10]
    ]
    return (", ".join(shown) or "none") + (f" and {len(calls) - 10} more" if calls[10:] else "")


def _brief(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text[:200] + "…" * (len(text) > 200)
