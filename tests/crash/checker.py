"""Checks runkeel's guarantees against what happened outside it. It reads none of its tables.

Each check takes the `Evidence`, and gives a description of each case that breaks its guarantee.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from tests.crash.agents import CAPPED, FAXES_A_SECOND
from tests.crash.plans import NEED_APPROVAL
from tests.support.targets import most_in_any_window

WRITES = ("mail", "ship", "hog", "checkout", "fax", "export", "chase", *NEED_APPROVAL)
READS = ("look", "poison")
# How a run ends if it gives up on a provider, is blamed for lapsed leases, or pays for lost calls.
OUTAGE_CODES = ("model_error", "too_many_crashes", "max_cost")


@dataclass
class Evidence:
    """What callers, tools and the model each saw of a test."""

    plans: dict  # By run id: every request that the broker confirmed.
    commands: list  # As (name, body), repeats included.
    events: list  # As a subscriber saw them, repeats included.
    log: list  # The lines that tools wrote.
    ledger: list  # As (run, ref): the rows that transactional tools left.
    bill: dict  # The model's own, in dollars by run.
    ticks: Sequence = ()  # The run ids of a schedule's ticks.
    viewings: dict = field(default_factory=dict)  # By run id: what a stream's reader was shown.

    def __post_init__(self):
        self.results = {data["run_id"]: data for data in self.data("run.finished")}
        # What the world saw, by (tool, ref). An idempotent target drops a key that it knows.
        self.effects = defaultdict(list)
        for line in self.log:
            if line["tool"] in WRITES or line["tool"] == "charge":
                earlier = self.effects[line["tool"], line["ref"]]
                if line["tool"] in WRITES or all(each["key"] != line["key"] for each in earlier):
                    earlier.append(line)
        for run, ref in self.ledger:
            self.effects["book", ref].append({"run": run})

    def data(self, name):
        """Return the `data` of each event of one type, without repeats."""
        wanted = (event for event in self.events if event["type"] == f"runkeel.{name}")
        return list({event["id"]: event["data"] for event in wanted}.values())

    def sent(self, name):
        """Return the body of each command of one name, repeats included."""
        return [body for command, body in self.commands if command == name]


def lost_runs(evidence):
    """Every request that the broker confirmed has a result, and so has every tick of a schedule."""
    return [run for run in (*evidence.plans, *evidence.ticks) if run not in evidence.results]


def second_results(evidence):
    """Every `run.finished` of one run, a child too, has the same id and the same data."""
    versions = defaultdict(set)
    for event in evidence.events:
        if event["type"] == "runkeel.run.finished":
            versions[event["subject"]].add(json.dumps([event["id"], event["data"]], sort_keys=True))
    return [run for run, each in versions.items() if len(each) > 1]


def wrong_endings(evidence):
    """A run fails only as its plan allows, stops at a `Fatal`, and keeps its batch."""
    for run, result in evidence.results.items():
        plan = evidence.plans.get(result.get("parent_run_id") or run)
        if plan and result.get("batch") != plan.batch:
            yield f"{run}: it ended in the batch {result.get('batch')}"
    for plan, result in _ended(evidence):
        went_on = not result["error"] or ("mail", f"{plan.id}/never") in evidence.effects
        # Under a budget, a child may end before it comes to its `Fatal`.
        if went_on and plan.may_fail_as == ("tool_failed",):
            yield f"{plan.id}: it went on after a Fatal"
        if _was_interrupted(plan, result, evidence):
            continue
        if result["error"] and _cause(result["error"]) not in plan.may_fail_as:
            yield f"{plan.id}: {result['error']}"


def failed_by_outages(evidence):
    """No run fails because a provider or a server was away, and no child does either."""
    for run, result in evidence.results.items():
        plan = evidence.plans.get(result.get("parent_run_id") or run)
        code = result["error"] and _cause(result["error"])
        if code in OUTAGE_CODES and not (plan and code in plan.may_fail_as):
            yield f"{run}: {result['error']}"


def repeated_effects(evidence):
    """A write may run once more for each time that a person said so, and never otherwise."""
    refs = {data["call_id"]: data["arguments"]["ref"] for data in evidence.data("outcome.unknown")}
    retried = {body["call_id"] for body in evidence.sent("resolve") if body["outcome"] == "retry"}
    allowed = Counter(refs[call_id] for call_id in retried)
    for (tool, ref), effects in evidence.effects.items():
        if len(effects) > 1 + (allowed[ref] if tool in WRITES else 0):
            yield f"{tool} {ref}: {len(effects)} times"


def shared_keys(evidence):
    """No two calls are given the same idempotency key."""
    refs = defaultdict(set)
    for line in evidence.log:
        refs[line["key"]].add(line["ref"])
    return [sorted(each) for each in refs.values() if len(each) > 1]


def unapproved_effects(evidence):
    """Both must hold: a person sent a yes for these arguments, and runkeel said that it counted."""
    asked = {data["approval_id"]: data["arguments"] for data in evidence.data("approval.requested")}
    counted = {
        (data["approval_id"], data["by"])
        for data in _verdicts(evidence)
        if data["verdict"] == "approve"
    }
    allowed = set()
    for body in evidence.sent("decide"):
        if body["verdict"] == "approve" and (body["approval_id"], body["by"]) in counted:
            arguments = body.get("arguments") or asked[body["approval_id"]]
            allowed.add((arguments["ref"], arguments["cents"]))
    for line in evidence.log:
        if line["tool"] in NEED_APPROVAL and (line["ref"], line["cents"]) not in allowed:
            yield f"{line['tool']} {line['ref']}: {line['cents']} cents"
        if line["tool"] == "wire":
            people = set(line["by"]) & _said_yes_to(line, asked, evidence)
            if len(people) < 2:
                yield f"wire {line['ref']}: {line['cents']} cents on the word of {people}"


def _said_yes_to(line, asked, evidence):
    """Return who sent a yes for the very arguments that an attempt had."""
    people = set()
    for body in evidence.sent("decide"):
        meant = body.get("arguments") or asked[body["approval_id"]]
        is_this_call = (meant["ref"], meant["cents"]) == (line["ref"], line["cents"])
        if is_this_call and body["verdict"] == "approve":
            people.add(body["by"])
    return people


def unclear_approvals(evidence):
    """A gated call is asked about once, edits aside, and has one verdict when its run has ended."""
    verdicts = defaultdict(set)
    for data in _verdicts(evidence):
        verdicts[data["approval_id"]].add((data["verdict"], data["by"]))
    asked = evidence.data("approval.requested")
    edits = {data.get("next_approval_id") for data in _verdicts(evidence)}
    times = Counter(data["arguments"]["ref"] for data in asked if data["approval_id"] not in edits)
    for data in asked:
        ref, given = data["arguments"]["ref"], verdicts[data["approval_id"]]
        if times[ref] > 1 or len(given) > 1 or (not given and data["run_id"] in evidence.results):
            yield f"{ref}: asked {times[ref]} times, with verdicts {given}"


def missing_effects(evidence):
    """A run that nothing was to stop has done all that it planned and was allowed to."""
    approved = {
        data["arguments"]["ref"] for data in _verdicts(evidence) if data["verdict"] == "approve"
    }
    for plan, result in _ended(evidence):
        may_stop = plan.may_fail_as or _was_interrupted(plan, result, evidence)
        for tool, ref in () if may_stop else plan.calls:
            due = ref in approved if tool in NEED_APPROVAL else tool not in READS
            if due and not evidence.effects.get((tool, ref)):
                yield f"{tool} {ref}"


def misreported_effects(evidence):
    """`run.finished` owns up to every effect, and the model is told the true receipt of a key."""
    happened = defaultdict(Counter)
    for (tool, _), effects in evidence.effects.items():
        happened[effects[-1]["run"]][tool] += 1
    for plan, result in _ended(evidence):
        listed = Counter((effect["tool"], effect["outcome"]) for effect in result["effects"])
        for tool in {tool for tool, _ in listed} | happened[plan.id].keys():
            count, done = happened[plan.id][tool], listed[tool, "done"]
            if not done <= count <= done + listed[tool, "unknown"]:
                yield f"{plan.id}: {tool} took effect {count} times, and it lists {dict(listed)}"
        for tool_result in _answer(result).get("results", ()):
            effects = evidence.effects.get(("checkout", tool_result.partition(" ")[0]))
            if effects and tool_result not in [effect["receipt"] for effect in effects]:
                yield f"{plan.id}: the model was told {tool_result!r}"


def lost_turns(evidence):
    """Each of a session's runs saw every run before it, those that were interrupted too."""
    sessions = defaultdict(list)
    for plan, result in _ended(evidence):
        if plan.session and result["output"]:
            sessions[plan.session].append(_answer(result)["turns"])
    for session, views in sessions.items():
        whole = max(views, key=len)
        if any(view != whole[: len(view)] for view in views):
            yield f"{session}: {views}"
        # Nothing can interrupt a session's last turn, so that one has answered and has seen all.
        turns = {plan.id for plan in evidence.plans.values() if plan.session == session}
        may_fail = any(evidence.plans[turn].may_fail_as for turn in turns)
        if turns <= evidence.results.keys() and not may_fail and sorted(whole) != sorted(turns):
            yield f"{session}: its last turn saw {whole} of {sorted(turns)}"


def passed_caps(evidence):
    """The model's bill stays within each run's cap and each tenant's budget, and a rate holds."""
    faxes = [line["at"] for line in evidence.log if line["tool"] == "fax"]
    if (most := most_in_any_window(faxes, 1)) > FAXES_A_SECOND:
        yield f"{most} faxes in one second"
    tenants = Counter()
    for plan in evidence.plans.values():
        billed = evidence.bill.get(plan.id, 0)
        tenants[plan.tenant] += billed
        if plan.cap and billed > plan.cap:
            yield f"{plan.id}: ${billed} of ${plan.cap}"
    for tenant, billed in tenants.items():
        if tenant.startswith(CAPPED) and billed > Decimal(tenant.removeprefix(CAPPED)):
            yield f"{tenant}: ${billed}"


def wrong_costs(evidence):
    """A run's cost is the model's bill. If it is flagged as an estimate it may be more."""
    for plan, result in _ended(evidence):
        billed, usage = evidence.bill.get(plan.id, 0), result["usage"]
        cost = Decimal(usage["cost_usd"])
        # With no cap to keep, a lost call is charged a typical size rather than its worst case.
        bounded = plan.cap or plan.tenant.startswith(CAPPED)
        if (bounded and cost < billed) if usage["estimated"] else cost != billed:
            yield f"{plan.id}: billed ${billed}, and it says {usage}"


def wrong_streams(evidence):
    """A reader is only ever shown the beginning of one answer, and ends with the run's output."""
    for run, viewing in evidence.viewings.items():
        for text in filter(None, [*viewing.replaced, viewing.text]):
            if not any(answer.startswith(text) for answer in viewing.written):
                yield f"{run}: it was shown {text!r}, which the model never wrote"
        result = evidence.results.get(run)
        if result and not (viewing.has_ended and viewing.text == (result["output"] or "")):
            yield f"{run}: it ended with {viewing}"


CHECKS = {
    "Lost runs": lost_runs,
    "Runs with a second result": second_results,
    "Runs that ended wrongly": wrong_endings,
    "Runs failed by an outage": failed_by_outages,
    "Repeated effects": repeated_effects,
    "Idempotency keys shared by two calls": shared_keys,
    "Unapproved effects": unapproved_effects,
    "Approvals without exactly one verdict": unclear_approvals,
    "Missing effects": missing_effects,
    "Misreported effects": misreported_effects,
    "Sessions that lost a turn": lost_turns,
    "Caps passed": passed_caps,
    "Costs that disagree with the bill": wrong_costs,
    "Streams that showed a wrong text": wrong_streams,
}


def violations(evidence):
    """Return the cases that each check found, by its title, for the checks that found any."""
    return {title: cases for title, check in CHECKS.items() if (cases := list(check(evidence)))}


def _cause(error):
    """Return an error's code, or `max_cost` if it says that a cap was reached after a lost call.

    runkeel names the outage then. A plan that wants more than its cap was bound to stop.
    """
    names_a_lost_call = "charged in full" in error.get("message", "")
    return "max_cost" if error["code"] == "model_error" and names_a_lost_call else error["code"]


def _was_interrupted(plan, result, evidence):
    """Return whether a run was stopped by another of its session that had asked for that."""
    by = evidence.plans.get(result.get("interrupted_by"))
    return by is not None and (by.session, by.on_busy) == (plan.session, "interrupt")


def _ended(evidence):
    """Return the plan and the result of each run that has ended."""
    return [
        (plan, evidence.results[run])
        for run, plan in evidence.plans.items()
        if run in evidence.results
    ]


def _verdicts(evidence):
    # Repeats are kept: two verdicts of one approval would have the same event id.
    return [
        event["data"] for event in evidence.events if event["type"] == "runkeel.approval.decided"
    ]


def _answer(result):
    return json.loads(result["output"] or "{}")
