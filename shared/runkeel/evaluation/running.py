"""Runs cases side by side. Each trial has a worker and an empty database of its own."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any
from uuid import uuid4

from sqlalchemy import select

from runkeel.core.money import dollars
from runkeel.definitions.agent import Agent
from runkeel.definitions.deployment import Deployment
from runkeel.definitions.model import Model, chain
from runkeel.definitions.tool import Tool
from runkeel.errors import RunkeelError
from runkeel.evaluation.case_files import fit
from runkeel.evaluation.cases import Case
from runkeel.evaluation.judging import judge
from runkeel.evaluation.reports import Report, score, total_cost
from runkeel.evaluation.scratch import copy_of, empty_database
from runkeel.evaluation.stand_ins import Opened, open_module, returning, simulated
from runkeel.evaluation.trials import Trial, observe, read_family
from runkeel.messages.reading import Rejected
from runkeel.store import runs, tables
from runkeel.testing.harness import Harness, RunView
from runkeel.testing.script import Script
from runkeel.testing.scripted import ScriptedModel
from runkeel.toolkits.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class Plan:
    trials: int = 1
    concurrency: int = 8
    timeout: float = 600
    min_pass_rate: float = 1
    model: str | None = None
    script: Script | None = None
    really_run: Collection[str] = ()


async def evaluate(
    module: str,
    deployment: Deployment,
    cases: Sequence[Case],
    plan: Plan,
    on_trial: Callable[[Trial], object] = lambda trial: None,
) -> Report:
    started_at, slots = _now(), asyncio.Semaphore(plan.concurrency)

    async def try_once(case: Case) -> Trial:
        async with slots:
            with copy_of(empty) as database_url:
                trial = await _trial(opened, case, plan, database_url)
        on_trial(trial)
        return trial

    async with open_module(deployment) as opened, empty_database() as empty:
        cases = [fit(case, opened.served) for case in cases]
        _refuse_unknown(opened, plan.really_run)
        tasks = [[asyncio.create_task(try_once(c)) for _ in range(plan.trials)] for c in cases]
        flat = [task for each in tasks for task in each]
        try:
            trials = await asyncio.gather(*flat)
        finally:
            for task in flat:
                task.cancel()
            await asyncio.gather(*flat, return_exceptions=True)
    scores = [
        score(case.name, str(case.agent), [task.result() for task in each], plan.min_pass_rate)
        for case, each in zip(cases, tasks, strict=True)
    ]
    return Report(
        module=module,
        started_at=started_at,
        scripted=plan.script is not None,
        passed=all(case.passed for case in scores),
        cost_usd=total_cost(trials),
        cases=scores,
    )


def _refuse_unknown(opened: Opened, really_run: Collection[str]) -> None:
    known = {name for served in opened.served.values() for name in served.tools}
    for agent in opened.deployment.agents.values():
        known |= {hosted.type for model in chain(agent.model) for hosted in model.hosted_tools}
    if unknown := set(really_run) - known:
        raise RunkeelError(f"--really-run: no agent has a tool named {min(unknown)!r}")


def _tool_for(case: Case, plan: Plan, tool: Tool) -> Tool:
    if tool.name in case.results:
        return returning(tool, case.results[tool.name])
    return simulated(tool) if _is_simulated(plan, tool) else tool


def _is_simulated(plan: Plan, tool: Tool) -> bool:
    # A workspace's files go no further than the trial's own database.
    confined = isinstance(getattr(tool.function, "__self__", None), Workspace)
    return not (tool.effect == "read" or tool.local or confined or tool.name in plan.really_run)


def _model_for(plan: Plan, agent: Agent) -> Model:
    first, *rest = (
        replace(
            model,
            fallbacks=(),
            hosted_tools=[
                each
                for each in model.hosted_tools
                if not each.may_act or each.type in plan.really_run
            ],
        )
        for model in chain(agent.model)
    )
    if plan.model in (None, first.name):
        return replace(first, fallbacks=rest)
    return replace(first, name=str(plan.model), price=None, context_window=None)


async def _trial(opened: Opened, case: Case, plan: Plan, database_url: str) -> Trial:
    agents = opened.agents(partial(_tool_for, case, plan), partial(_model_for, plan))
    model = None if plan.script is None else ScriptedModel(plan.script)
    tenants = opened.deployment.tenant_source
    # Tools that really run derive their idempotency keys from the run's id.
    run_id, started_at, began, broke = f"eval-{uuid4().hex[:16]}", _now(), time.monotonic(), None
    async with Harness(
        agents, model, tenants=tenants, lifespan=opened.lifespan, database_url=database_url
    ) as harness:
        try:
            async with asyncio.timeout(plan.timeout):
                await _converse(harness, case, run_id)
        except TimeoutError:
            broke = f"the trial took longer than {plan.timeout:g} s"
        except Rejected as error:
            broke = f"the case's request or response was refused: {error}"
        except Exception as error:
            broke = f"the trial broke: {type(error).__name__}: {error}"
        trial = await _read(harness, case.tenant or "default", run_id)
    trial.started_at, trial.seconds = started_at, round(time.monotonic() - began, 3)
    tools = [tool for served in opened.served.values() for tool in served.tools.values()]
    stood_in = {tool.name for tool in tools if _is_simulated(plan, tool)} | case.results.keys()
    for call in trial.calls:
        call.simulated = call.tool in stood_in and call.outcome == "done"
    trial.failures = [broke] if broke else judge(case, trial)
    return trial


async def _converse(harness: Harness, case: Case, run_id: str) -> None:
    options: dict[str, Any] = case.model_dump(
        mode="json", include={"agent", "tenant", "context", "limits"}, exclude_none=True
    )
    if case.earlier:
        options["session_id"] = run_id
    person = _Person(harness, case)
    for number, earlier in enumerate(case.earlier, 1):
        run = await person.respond(
            await harness.run(earlier, run_id=f"{run_id}.{number}", **options)
        )
        if run.status == "waiting":
            raise RunkeelError(f"earlier input {number} waits for what the case does not answer")
    if case.attachments:
        options["attachments"] = [each.model_dump(exclude_none=True) for each in case.attachments]
    await person.respond(await harness.run(case.input, run_id=run_id, **options))


class _Person:
    """Decides and answers as the case says."""

    def __init__(self, harness: Harness, case: Case) -> None:
        self._harness, self._decisions, self._answers = harness, case.approvals, list(case.answers)
        self._decided: Counter[str] = Counter()

    async def respond(self, run: RunView) -> RunView:
        while True:
            if asked := next((a for a in run.approvals if a.tool in self._decisions), None):
                decisions = self._decisions[asked.tool]
                decision = decisions[min(self._decided[asked.tool], len(decisions) - 1)]
                self._decided[asked.tool] += 1
                by = next(iter(asked.approvers), "eval")
                if decision.verdict == "approve":
                    run = await self._harness.approve(
                        run, asked, by=by, arguments=decision.arguments
                    )
                else:
                    run = await self._harness.reject(run, asked, by=by, comment=decision.comment)
            elif run.questions and self._answers:
                run = await self._harness.answer(run, self._answers.pop(0))
            else:
                return run


async def _read(harness: Harness, tenant: str, run_id: str) -> Trial:
    """The cost is all that the trial's database was charged, even if a run was cut off."""
    async with harness._db.read() as connection:
        row = await runs.find(connection, tenant, run_id)
        trial = observe(await read_family(connection, row.id)) if row else Trial(status="none")
        charges = (await connection.execute(select(tables.charges))).all()
    trial.status = row.status if row else trial.status
    costs = [charge.cost for charge in charges]
    trial.cost_usd = None if None in costs else dollars(sum(costs))
    trial.input_tokens = sum(charge.input_tokens for charge in charges)
    trial.output_tokens = sum(charge.output_tokens for charge in charges)
    trial.estimated = any(charge.estimated for charge in charges)
    return trial


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
