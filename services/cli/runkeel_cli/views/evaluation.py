"""An evaluation's report on a terminal."""

from collections import Counter
from decimal import Decimal

from runkeel.core.jsontext import as_text
from runkeel.evaluation.reports import CaseReport, Report
from runkeel_cli.terminal import Part, count, money, print_line, print_table, stdout

_FAILURES_SHOWN_PER_CASE = 3
_SHOWN_OF_ANSWER = 500


def print_report(report: Report) -> None:
    """Print a row for each case, then how the cases failed, and then the totals."""
    headings = ["", "case", "passed>", "steps>", "cost>"]
    if any(case.change for case in report.cases):
        headings.append("before")
    print_table(stdout, headings, map(_case_row, report.cases))
    for case in report.cases:
        _print_failures(case)
    stdout.print()
    _print_totals(report)


def _case_row(case: CaseReport) -> list[Part]:
    passed_trials = [trial for trial in case.trials if not trial.failures]
    row: list[Part] = [
        ("pass", "green") if case.passed else ("FAIL", "red"),
        case.name,
        f"{len(passed_trials)}/{len(case.trials)}",
        f"{case.mean_steps:.3g}",
        _cost(case.mean_cost_usd),
    ]
    if old := case.baseline:
        before = f"{old.pass_rate:.0%}, {old.mean_steps:.3g} steps, {_cost(old.mean_cost_usd)}"
        row.append((f"{before} (now {case.change})", "red" if case.change == "worse" else ""))
    elif case.change:
        row.append("new")
    return row


def _cost(usd: Decimal | None) -> str:
    return money(None if usd is None else f"{usd:f}")


def _print_failures(case: CaseReport) -> None:
    """Print the commonest ways in which a case's trials failed, each with one trial's answer."""
    ways = Counter(tuple(trial.failures) for trial in case.trials if trial.failures)
    for failures, times in ways.most_common(_FAILURES_SHOWN_PER_CASE):
        stdout.print()
        print_line(stdout, (case.name, "bold"), f", in {count(times, 'trial')}")
        for failure in failures:
            print_line(stdout, "  ", (failure, "red"))
        answer = next(trial.answer for trial in case.trials if tuple(trial.failures) == failures)
        if answer is not None:
            print_line(stdout, ("  It answered: ", "dim"), as_text(answer)[:_SHOWN_OF_ANSWER])


def _print_totals(report: Report) -> None:
    trials = [trial for case in report.cases for trial in case.trials]
    models = ", ".join(sorted({model for trial in trials for model in trial.models})) or "no reply"
    if report.scripted:
        models += " (scripted)"
    passed_cases = [case for case in report.cases if case.passed]
    print_line(
        stdout,
        (f"{len(passed_cases)} of {count(len(report.cases), 'case')} passed", "bold"),
        f" in {count(len(trials), 'trial')} with {models}.",
        f" Cost: {money(report.cost_usd)}.",
    )
    if report.only_in_baseline:
        print_line(stdout, f"Only in the baseline: {', '.join(report.only_in_baseline)}")
