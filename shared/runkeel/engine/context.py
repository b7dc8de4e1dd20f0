"""What all of one worker's runs and background tasks share."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.engine.agents import ServedAgents
from runkeel.engine.observer import Observer
from runkeel.engine.tenants import Tenants
from runkeel.engine.threads import Threads
from runkeel.engine.worker.budget_keeper import BudgetKeeper
from runkeel.engine.worker.crowd_queue import CrowdQueue
from runkeel.engine.worker.error_handling import ErrorHandling
from runkeel.engine.worker.heartbeat import Heartbeat
from runkeel.engine.worker.known_prices import KnownPrices
from runkeel.engine.worker.lines import Lines
from runkeel.engine.worker.live_sender import LiveSender
from runkeel.engine.worker.pauses import Pauses
from runkeel.engine.worker.places import Places
from runkeel.engine.worker.quarantine import CrashQuarantine
from runkeel.engine.worker.registry import AgentRegistry
from runkeel.engine.worker.tool_lines import ToolLines
from runkeel.engine.worker.upload_contents import UploadContents
from runkeel.engine.worker.version_registry import VersionRegistry
from runkeel.messages.signatures import ApproverKeys
from runkeel.store import stray_attempts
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

    agents: ServedAgents
    tenants: Tenants
    deps: Any  # What the module's `lifespan` yielded.

    db: Database
    commits: Commits
    heartbeat: Heartbeat
    registry: AgentRegistry
    versions: VersionRegistry
    budgets: BudgetKeeper
    lines: Lines
    live: LiveSender
    pauses: Pauses
    places: Places
    tool_lines: ToolLines
    uploads: UploadContents
    observers: Sequence[Observer]
    threads: Threads
    error_handling: ErrorHandling
    # The attempts that have timed out, and still run in a thread of this worker.
    strays: set[stray_attempts.StrayAttempt] = field(default_factory=set)
    # The ids of the request forms that it has stored, each with `db.failed_at` as it was then.
    stored_forms: dict[str, float] = field(default_factory=dict)
    known_prices: KnownPrices = field(default_factory=KnownPrices)
    crowd_queue: CrowdQueue = field(default_factory=CrowdQueue)
    quarantine: CrashQuarantine = field(default_factory=CrashQuarantine)
    # A transactional tool holds a connection while it runs, and must leave some for commits.
    transaction_slots: asyncio.Semaphore = field(
        default_factory=lambda: asyncio.Semaphore(POOL_SIZE // 2)
    )

    # Each background task also looks for work by itself. These only spare it the delay.
    wake_relay: Callable[[], None]
    wake_scheduler: Callable[[], None]
    wake_scheduler_for: Callable[[str, int], None]  # Takes a tenant and the time of its request.
    wake_eraser: Callable[[], None]
    interrupt_run: Callable[[int], None]  # Takes the row of a run that has been cancelled.

    draining: bool = False  # The worker is shutting down, and begins nothing new.

    async def may_yet_act(self, connection: AsyncConnection, run: int, call: str) -> bool:
        """Return whether this worker or another still has a thread for an attempt at a call.

        It does not ask the database about its own threads, whose rows lapse in a pause or outage.
        """
        is_here = any((stray.run, stray.call) == (run, call) for stray in self.strays)
        return is_here or await stray_attempts.any_running(connection, run, call)
