"""Lists of runs, sessions and dead letters, and the tables of usage."""

from collections.abc import Callable, Mapping, Sequence

from runkeel.core.jsontext import Json
from runkeel.reports.text import in_full, utc
from runkeel_cli.terminal import Part, block, count, err, line, money, out, say, table, when
from runkeel_cli.views import story

BUDGET_FIGURES = ("period", "budget_usd", "spent_usd", "reserved_usd", "left_usd")

_Columns = Mapping[str, Callable[[Json], Part]]


def runs(found: list[Json], limit: int) -> None:
    columns: _Columns = {
        "run": lambda run: run["run_id"],
        "agent": lambda run: run["agent"],
        "status": story.run_status,
        "steps>": lambda run: str(run["steps"]),
        "cost>": story.cost,
        "requested": lambda run: when(run["created_at"]),
    }
    _listed(columns, found, limit, "runs")


def sessions(found: list[Json], limit: int) -> None:
    columns: _Columns = {
        "session": lambda session: session["session_id"],
        "turns>": lambda session: f"{session['runs']:,}",
        "cost>": lambda session: money(session["cost_usd"]) if session["cost_usd"] else "-",
        "used": lambda session: when(session["updated_at"]),
    }
    _listed(columns, found, limit, "sessions")


def _listed(columns: _Columns, found: list[Json], limit: int, noun: str) -> None:
    if any(item["tenant"] != "default" for item in found):
        columns = {"tenant": lambda item: item["tenant"], **columns}
    if found:
        table(out, list(columns), ([cell(item) for cell in columns.values()] for item in found))
    _footnote(found, limit, noun)


def _footnote(found: list[Json], limit: int, noun: str) -> None:
    if not found:
        say(err, f"No {noun}.")
    elif len(found) == limit:
        say(err, (f"These are the latest {limit:,}. For all, give --limit 0.", "dim"))


def session(told: Json) -> None:
    facts = f"  {count(told['runs'], 'turn')} · {money(told['cost_usd'])}"
    say(out, (told["session_id"], "bold"), (facts, "dim"))
    if earlier := told["runs"] - len(told["turns"]):
        say(out, (f"{count(earlier, 'earlier turn')} left out. For all, give --limit 0.", "dim"))
    for turn in told["turns"]:
        out.print()
        say(out, (f"{utc(turn['created_at'])}  {turn['run_id']}  ", "dim"), story.run_status(turn))
        for mark, field in ((("▸ ", "bold"), "input"), (("│ ", "green"), "output")):
            if turn[field] is not None:
                block(out, line(mark), in_full(turn[field]))
    if told["state"]:
        story.heading(out, "State")
        story.state(out, told["state"], full=True)


def dead_letters(found: list[Json], limit: int) -> None:
    for letter in found:
        whose = f"  {letter['tenant']}/{letter['run_id'] or ''}".removesuffix("/")
        code = (f"  {letter['code']}", "red")
        say(out, (f"{utc(letter['at'])}  ", "dim"), (letter["command"], "bold"), whose, code)
        block(out, line("  "), letter["message"])
        cut = f" … [{letter['size']:,} bytes in all]" if letter["size"] > 300 else ""
        block(out, line(("  │ ", "dim")), letter["body"][:300] + cut, "dim")
    _footnote(found, limit, "dead letters")


def usage(by: Sequence[str], rows: list[Json], total: Json) -> None:
    places = max(len(money(row["cost_usd"]).partition(".")[2]) for row in (*rows, total))

    def figures(row: Json) -> list[Part]:
        counts = ("steps", "input_tokens", "cached_tokens", "output_tokens")
        return [*(f"{row[name]:,}" for name in counts), money(row["cost_usd"], places)]

    lines: list[list[Part]] = [[*(row[name] for name in by), *figures(row)] for row in rows]
    if by and len(rows) != 1:
        lines.append([("total", "bold"), *[""] * (len(by) - 1), *figures(total)])
    table(out, [*by, "steps>", "input>", "cached>", "output>", "cost>"], lines)
    if total["estimated_calls"]:
        say(out, (f"Estimated: the cost of {count(total['estimated_calls'], 'call')}.", "yellow"))
    if total["unpriced_calls"]:
        calls = count(total["unpriced_calls"], "call")
        say(out, (f"Not in the cost: {calls} to models with no known price.", "yellow"))


def budgets(rows: list[Json]) -> None:
    if not rows:
        return say(err, "No tenant has spent from a budget in this period.")
    table(
        out,
        ("tenant", "period", "budget>", "spent>", "reserved>", "left>"),
        ((r["tenant"], r["period"], *(money(r[x]) for x in BUDGET_FIGURES[1:])) for r in rows),
    )
