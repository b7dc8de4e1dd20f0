"""Replays a stored run and its children on an engine that is never started."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

import httpx2

from runkeel.brokers.embedded import Embedded
from runkeel.core.entries import RunStarted
from runkeel.core.run import fold
from runkeel.core.transcript import Transcript
from runkeel.definitions.deployment import Deployment
from runkeel.engine.context import WorkerContext
from runkeel.engine.engine import Options, open_engine
from runkeel.errors import RunkeelError
from runkeel.evaluation.replayer import Difference, Replayer
from runkeel.evaluation.scratch import empty_database
from runkeel.evaluation.stand_ins import open_module, returning
from runkeel.evaluation.stored import StoredRun
from runkeel.store.database import Database


@dataclass(frozen=True)
class Replayed:
    run_id: str
    runs: int  # With its descendants.
    steps: int
    finished: bool
    definition_changed: bool
    difference: Difference | None


async def replay(deployment: Deployment, stored: StoredRun) -> Replayed:
    folded = [fold(entries) for entries in stored.family]
    if (name := folded[0].request["agent"]) not in deployment.agents:
        raise RunkeelError(f"the run is of the agent {name!r}, which the module does not define")
    differences, changed = [], False
    async with _idle_worker(deployment) as worker:
        for entries, run in zip(stored.family, folded, strict=True):
            earlier = stored.history if run is folded[0] else Transcript()
            if difference := await Replayer(worker, entries, earlier).first_difference():
                differences.append(difference)
            today = worker.agents.get(run.request["agent"])
            then = [entry.definition for entry in entries if isinstance(entry, RunStarted)]
            changed |= today is None or any(each != today.served.definition for each in then)
    return Replayed(
        run_id=folded[0].run_id,
        runs=len(folded),
        steps=sum(run.usage.steps for run in folded),
        finished=folded[0].finished is not None,
        definition_changed=changed,
        difference=min(differences, key=lambda each: each.at, default=None),
    )


@asynccontextmanager
async def _idle_worker(deployment: Deployment) -> AsyncIterator[WorkerContext]:
    """It has an empty database, no route to a model, no tenants' budgets, and hollow tools."""
    async with AsyncExitStack() as stack:
        opened = await stack.enter_async_context(open_module(deployment))
        agents = opened.agents(lambda tool: returning(tool, [""]), lambda agent: agent.model)
        db = Database(f"sqlite:///{await stack.enter_async_context(empty_database())}")
        stack.push_async_callback(db.close)
        nowhere = httpx2.AsyncClient(transport=httpx2.MockTransport(lambda _: httpx2.Response(503)))
        options = Options(http=await stack.enter_async_context(nowhere))
        hollow = Deployment(agents, lifespan=opened.lifespan)
        engine = await stack.enter_async_context(open_engine(db, Embedded(db), hollow, options))
        yield engine.worker
