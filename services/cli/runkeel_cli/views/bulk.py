"""What a bulk command would do, and what it did."""

from collections import Counter
from collections.abc import Sequence

from rich.console import Console

from runkeel_cli.bulk.targets import Operation, Outcome, Target
from runkeel_cli.terminal import count, print_json, print_line, print_table, shell_ids, stdout


def print_plan(
    console: Console, operation: Operation, targets: Sequence[Target], *, in_full: bool
) -> None:
    """Print the totals last, so that they are still on the screen beside the question."""
    planned = [target for target in targets if target.outcome is Outcome.PLANNED]
    if planned and in_full:
        _print_targets(console, planned)
    skipped = Counter(target.reason for target in targets if target.outcome is Outcome.SKIPPED)
    for reason, number in skipped.most_common():
        print_line(console, (f"Leaving out {count(number, operation.noun)}: {reason}.", "dim"))
    if not planned:
        print_line(console, f"Nothing to {operation.command}.")
        return
    print_line(console, (f"{count(len(planned), operation.noun)} to {operation.command}:", "bold"))
    groups = Counter((target.tenant, target.group) for target in planned)
    for (tenant, group), number in groups.most_common():
        of_tenant = "" if tenant == "default" else f", of the tenant {tenant}"
        print_line(console, f"{number:>7,}  {group}{of_tenant}")


def _print_targets(console: Console, targets: Sequence[Target]) -> None:
    headings = ["tenant", "run", *targets[0].cells]
    rows = [[target.tenant, target.run_id, *target.cells.values()] for target in targets]
    first = 0 if any(target.tenant != "default" for target in targets) else 1
    print_table(console, headings[first:], [row[first:] for row in rows])


def print_outcomes(operation: Operation, targets: Sequence[Target]) -> None:
    """Print each target that was refused or had changed, and then the totals."""
    for target in targets:
        if target.reason:
            ids = shell_ids(target.tenant, target.run_id, *filter(None, [target.call_id]))
            print_line(stdout, f"{ids}  {target.outcome}: {target.reason}")
    outcomes = Counter(target.outcome for target in targets)
    words = {
        Outcome.DONE: operation.success,
        Outcome.COUNTED: "Left for other approvers",
        Outcome.SENT: "Sent",
        Outcome.SKIPPED: "Skipped",
        Outcome.REFUSED: "Refused",
        Outcome.PLANNED: "Not sent",
    }
    for outcome, word in words.items():
        if outcomes[outcome]:
            print_line(stdout, f"{word}: {count(outcomes[outcome], operation.noun)}.")


def print_json_lines(operation: Operation, targets: Sequence[Target]) -> None:
    for target in targets:
        print_json({"command": operation.command} | target.as_json(), one_line=True)
