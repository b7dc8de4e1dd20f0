"""Replaying a stored run and its children, on an engine that is never started."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from runkeel.brokers.embedded import Embedded
from runkeel.core.run import Run, fold
from runkeel.core.transcript import Transcript
from runkeel.definitions.deployment import Deployment
from runkeel.engine.context import WorkerContext
from runkeel.engine.engine import Options, open_engine
from runkeel.errors import RunkeelError
from runkeel.evaluation.replayer import Difference, Replayer, replayed_as
from runkeel.evaluation.stand_ins import hollow, no_network, open_module
from runkeel.evaluation.stored import StoredRun
from runkeel.store import uploads
from runkeel.store.database import Database
from runkeel.store.scratch import empty_database


@dataclass(frozen=True)
class Replayed:
    """What a replay found."""

    run_id: str
    runs: int  # With its descendants.
    steps: int
    finished: bool
    definition_changed: bool
    difference: Difference | None  # The earliest, in the run or in any descendant.


async def replay(deployment: Deployment, stored: StoredRun, version: str | None = None) -> Replayed:
    """Replay a run under `version`, or else under its own, or if that is gone under the default."""
    runs = [fold(entries) for entries in stored.family]
    root = runs[0]
    if root.request.agent not in deployment.agents:
        raise RunkeelError(
            f"the run is of the agent {root.request.agent!r}, which the module does not define"
        )
    differences = []
    async with _idle_worker(deployment, version) as worker:
        async with worker.db.transaction() as connection:
            for upload in stored.uploads:  # They count towards what a call may cost.
                await uploads.add(connection, upload)
        for entries, run in zip(stored.family, runs, strict=True):
            earlier = stored.history if run is root else Transcript()
            if difference := await Replayer(worker, entries, earlier, version).first_difference():
                differences.append(difference)
        definition_changed = any(_definition_changed(worker, run, version) for run in runs)
    return Replayed(
        run_id=root.run_id,
        runs=len(runs),
        steps=sum(run.usage.steps for run in runs),
        finished=root.ending.finished is not None,
        definition_changed=definition_changed,
        difference=min(differences, key=lambda each: each.at, default=None),
    )


def _definition_changed(worker: WorkerContext, run: Run, version: str | None) -> bool:
    today = replayed_as(worker.agents, run.request.agent, run.agent_version, wanted=version)
    return today is None or (run.started is not None and run.started.definition != today.definition)


@asynccontextmanager
async def _idle_worker(deployment: Deployment, version: str | None) -> AsyncIterator[WorkerContext]:
    """Yield a worker with an empty database, no route to a model, no budgets and hollow tools."""
    async with AsyncExitStack() as stack:
        module = await stack.enter_async_context(open_module(deployment))
        module.require_version(version)
        agents = module.copy_agents(tool_for=hollow, model_for=lambda agent: agent.model)
        db = Database(await stack.enter_async_context(empty_database()))
        stack.push_async_callback(db.close)
        options = Options(http=await stack.enter_async_context(no_network()))
        copies = Deployment(agents, lifespan=module.lifespan)
        engine = await stack.enter_async_context(open_engine(db, Embedded(db), copies, options))
        yield engine.worker
