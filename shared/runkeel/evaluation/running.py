"""Running cases side by side. Each trial has a worker and an empty database of its own."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any
from urllib.request import urlopen
from uuid import uuid4

from sqlalchemy import select

from runkeel.core.money import dollars
from runkeel.core.terms import Terms
from runkeel.core.waits.approval import ApprovalRequested
from runkeel.core.wire.fields import Attachment
from runkeel.definitions.agent import Agent
from runkeel.definitions.deployment import Deployment
from runkeel.definitions.model import Model, with_fallbacks
from runkeel.definitions.tool import Tool
from runkeel.errors import RunkeelError
from runkeel.evaluation.case_files import resolve_case
from runkeel.evaluation.cases import Case
from runkeel.evaluation.judging import judge
from runkeel.evaluation.reports import Report, score, total_cost
from runkeel.evaluation.stand_ins import (
    OpenModule,
    never_sleeping,
    open_module,
    returning,
    simulated,
)
from runkeel.evaluation.trials import Trial, observe, read_family
from runkeel.messages.reading import Rejected
from runkeel.store import runs, tables
from runkeel.store.scratch import empty_database
from runkeel.testing.harness import Harness
from runkeel.testing.script import Script
from runkeel.testing.scripted import ScriptedModel
from runkeel.testing.views import RunView
from runkeel.toolkits.workspace import Workspace

_LONGEST_INLINE_URL = 128 * 1024


@dataclass(frozen=True, kw_only=True)
class EvalOptions:
    """How an evaluation is run, as the flags of `runkeel eval` set it."""

    trials: int = 1
    concurrency: int = 8
    timeout: float = 600
    min_pass_rate: float = 1
    model: str | None = None  # In place of each agent's own.
    agent_version: str | None = None  # In place of the default, for each agent that has it.
    script: Script | None = None
    really_run: Collection[str] = ()  # Tools with an effect that are not simulated.


async def evaluate(
    module: str,
    deployment: Deployment,
    cases: Sequence[Case],
    options: EvalOptions,
    on_trial: Callable[[Trial], object] = lambda trial: None,
) -> Report:
    """Run each case's trials, and return the report. `on_trial` is called as each one ends."""
    started_at = _now()
    slots = asyncio.Semaphore(options.concurrency)

    async def try_once(case: Case) -> Trial:
        async with slots:
            trial = await _run_trial(opened, case, options)
        on_trial(trial)
        return trial

    # The first database is migrated here, so that the trials, which start together, all copy it.
    async with open_module(deployment) as opened, empty_database():
        opened.require_version(options.agent_version)
        agents = opened.agents.preferring(options.agent_version)
        cases = [resolve_case(case, agents) for case in cases]
        _check_really_run(opened, options.really_run)
        tasks_by_case = [
            [asyncio.create_task(try_once(case)) for _ in range(options.trials)] for case in cases
        ]
        all_tasks = [task for each in tasks_by_case for task in each]
        try:
            trials = await asyncio.gather(*all_tasks)
        finally:
            for task in all_tasks:
                task.cancel()
            await asyncio.gather(*all_tasks, return_exceptions=True)
    scores = [
        score(case.name, str(case.agent), [task.result() for task in each], options.min_pass_rate)
        for case, each in zip(cases, tasks_by_case, strict=True)
    ]
    return Report(
        module=module,
        started_at=started_at,
        scripted=options.script is not None,
        passed=all(case.passed for case in scores),
        cost_usd=total_cost(trials),
        cases=scores,
    )


def _check_really_run(opened: OpenModule, really_run: Collection[str]) -> None:
    known = {name for served in opened.agents.all_versions for name in served.tools}
    for agent in opened.deployment.versions.values():
        known |= {
            hosted.type for model in with_fallbacks(agent.model) for hosted in model.hosted_tools
        }
    if unknown := set(really_run) - known:
        raise RunkeelError(f"--really-run: no agent has a tool named {min(unknown)!r}")


def _tool_for(case: Case, options: EvalOptions, tool: Tool) -> Tool:
    """Return the tool itself, or what stands in for it in a trial."""
    if tool.name in case.results:
        return returning(tool, case.results[tool.name])
    return never_sleeping(simulated(tool) if _is_simulated(options, tool) else tool)


def _is_simulated(options: EvalOptions, tool: Tool) -> bool:
    # A workspace's files go no further than the trial's own database.
    confined = isinstance(getattr(tool.function, "__self__", None), Workspace)
    return not (tool.effect == "read" or tool.local or confined or tool.name in options.really_run)


def _model_for(options: EvalOptions, agent: Agent) -> Model:
    """Return the model that an agent calls in a trial."""
    first, *fallbacks = (_without_actions(options, model) for model in with_fallbacks(agent.model))
    if options.model in (None, first.name):
        return replace(first, fallbacks=fallbacks)
    return replace(first, name=str(options.model), price=None, context_window=None)


def _without_actions(options: EvalOptions, model: Model) -> Model:
    """Return a model on its own, without the hosted tools that can act and were not allowed to."""
    allowed = [
        tool for tool in model.hosted_tools if not tool.may_act or tool.type in options.really_run
    ]
    return replace(model, fallbacks=(), hosted_tools=allowed)


async def _run_trial(opened: OpenModule, case: Case, options: EvalOptions) -> Trial:
    agents = opened.copy_agents(
        partial(_tool_for, case, options), partial(_model_for, options), options.agent_version
    )
    model = None if options.script is None else ScriptedModel(options.script)
    tenants = opened.deployment.tenant_source
    # Tools that really run derive their idempotency keys from the run's id.
    run_id = f"eval-{uuid4().hex[:16]}"
    started_at = _now()
    began = time.monotonic()
    broke = None
    async with Harness(agents, model, tenants=tenants, lifespan=opened.lifespan) as harness:
        try:
            async with asyncio.timeout(options.timeout):
                await _play_case(harness, case, run_id)
        except TimeoutError:
            broke = f"the trial took longer than {options.timeout:g} s"
        except Rejected as error:
            broke = f"the case's request or response was refused: {error}"
        except Exception as error:
            broke = f"the trial broke: {type(error).__name__}: {error}"
        trial = await _read_trial(harness, case.tenant or "default", run_id)
    trial.started_at = started_at
    trial.seconds = round(time.monotonic() - began, 3)
    tools = [tool for served in opened.agents.all_versions for tool in served.tools.values()]
    not_really_run = {tool.name for tool in tools if _is_simulated(options, tool)}
    not_really_run |= case.results.keys()
    for call in trial.calls:
        call.simulated = call.tool in not_really_run and call.outcome == "done"
    trial.failures = [broke] if broke else judge(case, trial)
    return trial


async def _play_case(harness: Harness, case: Case, run_id: str) -> None:
    """Send a case's earlier inputs and then its own, and respond to each run as it says."""
    request: dict[str, Any] = case.model_dump(
        mode="json", include={"agent", "tenant", "context", "limits"}, exclude_none=True
    )
    if case.earlier:
        request["session_id"] = run_id
    person = _Person(harness, case)
    for number, earlier in enumerate(case.earlier, 1):
        run = await person.respond(
            await harness.run(earlier, run_id=f"{run_id}.{number}", **request)
        )
        if run.status == "waiting":
            raise RunkeelError(f"earlier input {number} waits for what the case does not answer")
    if case.attachments:
        request["attachments"] = [await _attach(harness, case, each) for each in case.attachments]
    await person.respond(await harness.run(case.input, run_id=run_id, **request))


async def _attach(harness: Harness, case: Case, attachment: Attachment) -> dict[str, str]:
    """Return a case's attachment for a command, as an upload if that might have no room for it."""
    fields = attachment.model_dump(exclude_none=True)
    if attachment.url.startswith("data:") and len(attachment.url) > _LONGEST_INLINE_URL:
        with urlopen(attachment.url) as file:
            media_type = file.headers.get_content_type()
            fields["url"] = await harness.upload(
                file.read(), filename=attachment.filename, media_type=media_type, tenant=case.tenant
            )
    return fields


class _Person:
    """The person in a case, who decides approvals and answers questions as the case says."""

    def __init__(self, harness: Harness, case: Case) -> None:
        self._harness = harness
        self._decisions = case.approvals
        self._answers = list(case.answers)
        self._times_decided: Counter[str] = Counter()

    async def respond(self, run: RunView) -> RunView:
        """Return the run once it has ended, or waits for something that the case leaves open."""
        while True:
            approvals = [each for each in run.approvals if each.tool in self._decisions]
            if approvals:
                run = await self._decide(run, approvals[0])
            elif run.questions and self._answers:
                run = await self._harness.answer(run, self._answers.pop(0))
            else:
                return run

    async def _decide(self, run: RunView, approval: ApprovalRequested) -> RunView:
        decisions = self._decisions[approval.tool]
        # The last decision repeats.
        decision = decisions[min(self._times_decided[approval.tool], len(decisions) - 1)]
        self._times_decided[approval.tool] += 1
        by = _terms_of(approval).stand_ins("eval")[0]
        if decision.verdict == "reject":
            return await self._harness.reject(run, approval, by=by, comment=decision.comment)
        run = await self._harness.approve(run, approval, by=by, arguments=decision.arguments)
        return await self._give_the_other_yeses(run, approval.approval_id, first=by)

    async def _give_the_other_yeses(self, run: RunView, approval_id: str, first: str) -> RunView:
        """A case's one decision stands for that of all the people whom the call needs."""
        for event in self._harness.events:
            if event.name == "approval.decided" and event.data["approval_id"] == approval_id:
                approval_id = event.data.get("next_approval_id", approval_id)
        approval = next((each for each in run.approvals if each.approval_id == approval_id), None)
        if approval:
            for name in _terms_of(approval).stand_ins("eval", [first]):
                run = await self._harness.approve(run, approval, by=name)
        return run


def _terms_of(approval: ApprovalRequested) -> Terms:
    return Terms.in_fields(approval.model_dump())


async def _read_trial(harness: Harness, tenant: str, run_id: str) -> Trial:
    """Return what a trial did. Its cost is all that was charged, even to a run that was cut off."""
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
