"""What all of one worker's runs and background tasks share."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from runkeel.definitions.tenant import Tenants
from runkeel.engine.agents import PreparedAgent
from runkeel.engine.observer import Observer
from runkeel.engine.threads import Threads
from runkeel.engine.worker.heartbeat import Heartbeat
from runkeel.engine.worker.quarantine import CrashQuarantine
from runkeel.engine.worker.registry import AgentRegistry
from runkeel.messages.signatures import ApproverKeys
from runkeel.store.commits import Commits
from runkeel.store.database import POOL_SIZE, Database


@dataclass(kw_only=True)
class WorkerContext:
    """One worker's settings, agents and shared services. `Engine` builds it."""

    name: str  # What the database knows this worker by, as the owner of its runs.
    namespace: str
    concurrency: int
    lease_seconds: float
    approver_keys: ApproverKeys | None

    agents: Mapping[str, PreparedAgent]
    tenants: Tenants
    deps: Any  # What the module's `lifespan` yielded.

    db: Database
    commits: Commits
    heartbeat: Heartbeat
    registry: AgentRegistry
    observers: Sequence[Observer]
    threads: Threads = field(default_factory=Threads)
    quarantine: CrashQuarantine = field(default_factory=CrashQuarantine)
    # A transactional tool holds a connection while it runs, and must leave some for commits.
    transaction_slots: asyncio.Semaphore = field(
        default_factory=lambda: asyncio.Semaphore(POOL_SIZE // 2)
    )

    # Each background task also looks for work by itself. These only spare it the delay.
    wake_relay: Callable[[], None]
    wake_scheduler: Callable[[], None]
    wake_eraser: Callable[[], None]
    interrupt_run: Callable[[int], None]  # Takes the row of a run that has been cancelled.

    draining: bool = False  # The worker is shutting down, and begins nothing new.
