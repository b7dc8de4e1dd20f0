"""Spending, budgets and credits, as tables and as CSV."""

from collections.abc import Sequence
from dataclasses import fields

from runkeel.store.credits import CreditSummary, EstimatedSpend
from runkeel.store.usage import BudgetBalance, Dimension, FailedToolCalls, Spending
from runkeel_cli.spreadsheet import print_csv
from runkeel_cli.terminal import Part, count, money, print_line, print_table, stderr, stdout


def print_spending(group_by: Sequence[str], groups: Sequence[Spending], total: Spending) -> None:
    """Print a row for each group and one for the total, and say what the cost leaves in doubt."""
    # Every cost gets as many decimal places as the longest, so that the points line up.
    places = max(len(money(each.cost_usd).partition(".")[2]) for each in (*groups, total))
    rows: list[list[Part]] = [
        [*(label or "-" for label in group.labels.values()), *_figures(group, places)]
        for group in groups
    ]
    if group_by and len(groups) != 1:
        empty_cells = [""] * (len(group_by) - 1)
        rows.append([("total", "bold"), *empty_cells, *_figures(total, places)])
    print_table(stdout, [*group_by, "steps>", "input>", "cached>", "output>", "cost>"], rows)
    if total.estimated_calls:
        calls = count(total.estimated_calls, "call")
        print_line(stdout, (f"Estimated: the cost of {calls}.", "yellow"))
    if total.credited_usd != "0":
        print_line(stdout, f"Credited back, and still in the cost: {money(total.credited_usd)}.")
    if total.unpriced_calls:
        calls = count(total.unpriced_calls, "call")
        print_line(stdout, (f"Not in the cost: {calls} to models with no known price.", "yellow"))


def print_failed_tool_calls(failed: FailedToolCalls) -> None:
    if failed.calls:
        figures = f"{count(failed.calls, 'failed tool call')}, in {count(failed.runs, 'run')}"
        print_line(stdout, (f"{figures}: see runkeel runs --failed-tool-calls", "yellow"))


def _figures(spending: Spending, places: int) -> list[str]:
    return [
        f"{spending.steps:,}",
        f"{spending.input_tokens:,}",
        f"{spending.cached_tokens:,}",
        f"{spending.output_tokens:,}",
        money(spending.cost_usd, places),
    ]


def print_spending_csv(group_by: Sequence[str], groups: Sequence[Spending]) -> None:
    amounts = [field.name for field in fields(Spending) if field.name != "labels"]
    print_csv(groups, [*group_by, *amounts], figures=[Dimension.DAY, Dimension.HOUR, *amounts])


def print_budgets(budgets: Sequence[BudgetBalance]) -> None:
    if not budgets:
        print_line(stderr, "No tenant has spent from a budget in this period.")
        return
    rows = [
        (
            budget.tenant,
            budget.period,
            money(budget.budget_usd),
            money(budget.spent_usd),
            money(budget.reserved_usd),
            money(budget.left_usd),
        )
        for budget in budgets
    ]
    print_table(stdout, ("tenant", "period", "budget>", "spent>", "reserved>", "left>"), rows)


def print_budgets_csv(budgets: Sequence[BudgetBalance]) -> None:
    columns = [field.name for field in fields(BudgetBalance)]
    print_csv(budgets, columns, figures=set(columns) - {"tenant"})


def print_credits(credits: Sequence[CreditSummary]) -> None:
    rows = [
        (
            f"{credit.at[:16]}Z",
            credit.tenant,
            credit.by,
            f"{credit.calls:,}",
            money(credit.amount_usd),
            credit.reason or "",
        )
        for credit in credits
    ]
    print_table(stdout, ("credited", "tenant", "by", "calls>", "amount>", "reason"), rows)


def print_estimates(tenant: str, estimates: Sequence[EstimatedSpend]) -> None:
    """Print what a credit would give back, and say if some of that was certainly spent."""
    if not estimates:
        print_line(stdout, f"The tenant {tenant!r} has no estimated spend to credit in that time.")
        return
    rows = [(each.model, f"{each.calls:,}", money(each.amount_usd)) for each in estimates]
    print_table(stdout, ("model", "calls>", "estimated>"), rows)
    if answered := sum(each.answered_calls for each in estimates):
        calls = count(answered, "call")
        warning = f"Answered with no usage stated, and so not free: {calls}."
        print_line(stdout, (warning, "yellow"))
