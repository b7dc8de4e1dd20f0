"""An evaluation's report, its comparison with an earlier one, and its JSON and JUnit forms."""

import json
import re
from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path
from typing import Literal
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from pydantic import BaseModel, Field, ValidationError

from runkeel.core.money import dollars, nanos
from runkeel.errors import RunkeelError
from runkeel.evaluation.documents import read_document
from runkeel.evaluation.trials import Trial
from runkeel.messages.problems import describe

MAX_REPORT_BYTES = 256 * 1024 * 1024
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


class Score(BaseModel):
    """How a case did over all of its trials."""

    pass_rate: float = Field(ge=0, le=1)
    mean_steps: float
    mean_cost_usd: Decimal | None


class CaseReport(Score):
    """One case's score, with its trials and its change since the baseline."""

    name: str
    agent: str
    passed: bool
    change: Literal["new", "better", "same", "worse"] | None = None
    baseline: Score | None = None
    trials: list[Trial]


class Report(BaseModel):
    """The result of one `runkeel eval`."""

    version: Literal[1] = 1
    module: str
    started_at: str
    scripted: bool
    passed: bool
    cost_usd: str | None
    cases: list[CaseReport]
    only_in_baseline: list[str] = Field(default_factory=list)


def total_cost(trials: Iterable[Trial]) -> str | None:
    """Return the cost of some trials in dollars, or None if that of any is not known."""
    costs = [trial.cost_usd for trial in trials]
    return None if None in costs else dollars(sum(nanos(cost or 0) for cost in costs))


def score(name: str, agent: str, trials: list[Trial], min_pass_rate: float) -> CaseReport:
    """Return the report of one case, from its trials."""
    rate = sum(not trial.failures for trial in trials) / len(trials)
    cost = total_cost(trials)
    return CaseReport(
        name=name,
        agent=agent,
        passed=rate >= min_pass_rate,
        pass_rate=rate,
        mean_steps=sum(trial.steps for trial in trials) / len(trials),
        mean_cost_usd=None if cost is None else Decimal(dollars(nanos(cost) // len(trials))),
        trials=trials,
    )


def compare(report: Report, baseline: Report) -> None:
    """Mark each case's change. One that passes less often than before fails."""
    before = {case.name: case for case in baseline.cases}
    for case in report.cases:
        old = before.pop(case.name, None)
        if old is None:
            case.change = "new"
            continue
        case.baseline = Score(**old.model_dump(include=set(Score.model_fields)))
        if case.pass_rate < old.pass_rate:
            case.change = "worse"
            case.passed = False
            report.passed = False
        else:
            case.change = "better" if case.pass_rate > old.pass_rate else "same"
    report.only_in_baseline = list(before)


def read_report(path: Path) -> Report:
    try:
        return Report.model_validate(read_document(path, MAX_REPORT_BYTES, ".json"))
    except ValidationError as error:
        raise RunkeelError(f"{path}: is not a report of runkeel eval: {describe(error)}") from None


def as_json(report: Report) -> str:
    # pydantic's own writer refuses a lone surrogate, which a model can send.
    return json.dumps(report.model_dump(), indent=2, default=lambda amount: f"{amount:f}") + "\n"


def as_junit(report: Report) -> str:
    failures = sum(not case.passed for case in report.cases)
    counts = {"tests": str(len(report.cases)), "failures": str(failures), "errors": "0"}
    suites = Element("testsuites", counts)
    suite = SubElement(suites, "testsuite", counts, name=report.module, timestamp=report.started_at)
    for case in report.cases:
        seconds = f"{sum(trial.seconds for trial in case.trials):.3f}"
        test = SubElement(suite, "testcase", classname=case.agent, name=case.name, time=seconds)
        if not case.passed:
            message = f"passed {case.pass_rate:.0%} of {len(case.trials)} trials"
            if case.baseline:
                message += f", and {case.baseline.pass_rate:.0%} before"
            SubElement(test, "failure", message=message).text = "\n".join(
                f"trial {number}: {failure}"
                for number, trial in enumerate(case.trials, 1)
                for failure in trial.failures
            )
    indent(suites)
    text = _NOT_XML.sub("\ufffd", tostring(suites, encoding="unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'
