"""`runkeel eval`."""

import os
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from runkeel.errors import RunkeelError
from runkeel_cli import exits, options

if TYPE_CHECKING:
    from runkeel.evaluation.reports import CaseReport, Report

app = typer.Typer()


@app.command("eval")
def evaluate(
    module: Annotated[str, typer.Argument(help="A module's name, or a .py file.")],
    cases: Annotated[
        Path | None,
        typer.Argument(
            help="YAML, JSON or JSON Lines. Default: NAME_cases.yaml beside the module."
        ),
    ] = None,
    case: Annotated[
        list[str] | None, typer.Option(help="Run only the case of this name. May be repeated.")
    ] = None,
    trials: Annotated[int, typer.Option(min=1, max=1000, help="Runs of each case.")] = 1,
    min_pass_rate: Annotated[
        float, typer.Option(min=0, max=1, help="The share of a case's trials that must pass.")
    ] = 1,
    model: Annotated[
        str | None, typer.Option(help="Another model's name, at each agent's own endpoint.")
    ] = None,
    script: Annotated[
        str | None, typer.Option(help="A module or .py file whose `script` plays the model.")
    ] = None,
    really_run: Annotated[
        list[str] | None,
        typer.Option(metavar="TOOL", help="Let this tool have its real effect. May be repeated."),
    ] = None,
    jobs: Annotated[int, typer.Option(min=1, max=64, help="Trials at once.")] = 8,
    timeout: Annotated[float, typer.Option(min=0.1, help="Seconds for one trial.")] = 600,
    baseline: Annotated[
        Path | None, typer.Option(help="An earlier report. A case that got worse fails.")
    ] = None,
    report: Annotated[Path | None, typer.Option(help="Write the JSON report here.")] = None,
    junit: Annotated[Path | None, typer.Option(help="Write a JUnit XML report here.")] = None,
    json: options.Json = False,
) -> None:
    """Run evaluation cases against an agent, with its effects simulated."""
    import asyncio

    from rich.progress import MofNCompleteColumn, Progress

    from runkeel.definitions.deployment import load
    from runkeel.evaluation import reports
    from runkeel.evaluation.case_files import read_cases
    from runkeel.evaluation.running import EvalOptions, evaluate
    from runkeel.evaluation.scripts import load_script
    from runkeel_cli import terminal
    from runkeel_worker.logs import configure
    from runkeel_worker.settings import read_settings

    configure(read_settings(log_level="error"))
    deployment = load(module)
    chosen = read_cases(cases or _cases_beside(module))
    if unknown := set(case or ()) - {each.name for each in chosen}:
        raise RunkeelError(f"--case: there is no case named {min(unknown)!r}")
    chosen = [each for each in chosen if not case or each.name in case]
    before = reports.read_report(baseline) if baseline else None
    for path in filter(None, (report, junit)):
        _require_writable(path)
    plan = EvalOptions(
        trials=trials,
        concurrency=jobs,
        timeout=timeout,
        min_pass_rate=min_pass_rate,
        model=model,
        script=load_script(script) if script else None,
        really_run=really_run or (),
    )
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    quiet = not terminal.err.is_terminal
    with Progress(*columns, console=terminal.err, transient=True, disable=quiet) as progress:
        bar = progress.add_task("Trials", total=len(chosen) * trials)
        work = evaluate(module, deployment, chosen, plan, lambda _: progress.advance(bar))
        result = asyncio.run(work)
    if before:
        reports.compare(result, before)
    if json:
        print(reports.as_json(result), end="")
    else:
        _show(result)
    for target, write in ((report, reports.as_json), (junit, reports.as_junit)):
        if target:
            target.write_text(write(result), encoding="utf-8")
    raise typer.Exit(exits.OK if result.passed else exits.FAILED)


def _cases_beside(module: str) -> Path:
    from importlib import import_module

    source = Path(module if module.endswith(".py") else str(import_module(module).__file__))
    if not (beside := source.with_name(f"{source.stem}_cases.yaml")).exists():
        raise RunkeelError(f"name a file of cases after the module, or write {beside}")
    return beside


def _require_writable(path: Path) -> None:
    """Before anything is paid for."""
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise RunkeelError(f"{path}: cannot be written: name a file in a folder that exists")


def _show(report: "Report") -> None:
    from runkeel.core.jsontext import as_text
    from runkeel_cli import terminal
    from runkeel_cli.terminal import count, out, say

    compared = ["before"] if any(case.change for case in report.cases) else []
    headings = ["", "case", "passed>", "steps>", "cost>", *compared]
    terminal.table(out, headings, map(_row, report.cases))
    for case in report.cases:
        alike = Counter(tuple(trial.failures) for trial in case.trials if trial.failures)
        for failures, times in alike.most_common(3):
            out.print()
            say(out, (case.name, "bold"), f", in {count(times, 'trial')}")
            for failure in failures:
                say(out, "  ", (failure, "red"))
            answer = next(t.answer for t in case.trials if tuple(t.failures) == failures)
            if answer is not None:
                say(out, ("  It answered: ", "dim"), as_text(answer)[:500])
    trials = [trial for case in report.cases for trial in case.trials]
    models = ", ".join(sorted({model for trial in trials for model in trial.models})) or "no reply"
    models += " (scripted)" * report.scripted
    passed = sum(case.passed for case in report.cases)
    out.print()
    say(
        out,
        (f"{passed} of {count(len(report.cases), 'case')} passed", "bold"),
        f" in {count(len(trials), 'trial')} with {models}.",
        f" Cost: {terminal.money(report.cost_usd)}.",
    )
    if report.only_in_baseline:
        say(out, f"Only in the baseline: {', '.join(report.only_in_baseline)}")


def _row(case: "CaseReport") -> list[str | tuple[str, str]]:
    from runkeel_cli.terminal import money

    def cost(amount: object) -> str:
        return money(None if amount is None else f"{amount:f}")

    row: list[str | tuple[str, str]] = [
        ("pass", "green") if case.passed else ("FAIL", "red"),
        case.name,
        f"{sum(not trial.failures for trial in case.trials)}/{len(case.trials)}",
        f"{case.mean_steps:.3g}",
        cost(case.mean_cost_usd),
    ]
    if old := case.baseline:
        was = f"{old.pass_rate:.0%}, {old.mean_steps:.3g} steps, {cost(old.mean_cost_usd)}"
        return [*row, (f"{was} (now {case.change})", "red" if case.change == "worse" else "")]
    return [*row, "new"] if case.change else row
