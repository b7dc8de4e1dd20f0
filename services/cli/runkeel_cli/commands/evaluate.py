"""`runkeel eval`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from runkeel.errors import RunkeelError
from runkeel_cli import exits, options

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
    agent_version: Annotated[
        str | None,
        typer.Option(metavar="VERSION", help="Try this version of the agents, not the default."),
    ] = None,
    script: Annotated[
        str | None,
        typer.Option(help="A module or .py file whose `script` stands in for the model."),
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
    from runkeel.worker.settings import read_settings
    from runkeel_cli import terminal
    from runkeel_cli.views.evaluation import print_report
    from runkeel_worker.logs import configure

    configure(read_settings(log_level="error"))
    deployment = load(module)
    chosen = read_cases(cases or _cases_beside(module))
    if unknown := set(case or ()) - {each.name for each in chosen}:
        raise RunkeelError(f"--case: there is no case named {min(unknown)!r}")
    chosen = [each for each in chosen if not case or each.name in case]
    baseline_report = reports.read_report(baseline) if baseline else None
    for path in filter(None, (report, junit)):
        _require_writable(path)
    plan = EvalOptions(
        trials=trials,
        concurrency=jobs,
        timeout=timeout,
        min_pass_rate=min_pass_rate,
        model=model,
        agent_version=agent_version,
        script=load_script(script) if script else None,
        really_run=really_run or (),
    )
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    quiet = not terminal.stderr.is_terminal
    with Progress(*columns, console=terminal.stderr, transient=True, disable=quiet) as progress:
        bar = progress.add_task("Trials", total=len(chosen) * trials)
        work = evaluate(module, deployment, chosen, plan, lambda _: progress.advance(bar))
        result = asyncio.run(work)
    if baseline_report:
        reports.compare(result, baseline_report)
    if json:
        print(reports.as_json(result), end="")
    else:
        print_report(result)
    if report:
        report.write_text(reports.as_json(result), encoding="utf-8")
    if junit:
        junit.write_text(reports.as_junit(result), encoding="utf-8")
    raise typer.Exit(exits.OK if result.passed else exits.FAILED)


def _cases_beside(module: str) -> Path:
    """Return the default file of cases, which is NAME_cases.yaml beside the module."""
    from importlib import import_module

    source = Path(module if module.endswith(".py") else str(import_module(module).__file__))
    beside = source.with_name(f"{source.stem}_cases.yaml")
    if not beside.exists():
        raise RunkeelError(f"name a file of cases after the module, or write {beside}")
    return beside


def _require_writable(path: Path) -> None:
    """Refuse a path that cannot be written, before any model call is paid for."""
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise RunkeelError(f"{path}: cannot be written: name a file in a folder that exists")
