"""What all of one worker's runs share."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from runkeel.core.rules import Rules
from runkeel.definitions.served import Served
from runkeel.definitions.tenant import Tenants
from runkeel.engine.observer import Observer
from runkeel.engine.threads import Threads
from runkeel.engine.worker.heartbeat import Heartbeat
from runkeel.engine.worker.quarantine import CrashQuarantine
from runkeel.models.endpoint import Endpoint
from runkeel.store.commits import Commits
from runkeel.store.database import POOL_SIZE, Database


@dataclass(frozen=True, slots=True)
class Runnable:
    served: Served
    endpoints: Sequence[Endpoint]
    rules: Rules

    @property
    def priced(self) -> bool:
        return all(endpoint.facts.price for endpoint in self.endpoints)


@dataclass(kw_only=True)
class WorkerContext:
    db: Database
    namespace: str
    name: str
    concurrency: int
    lease_seconds: float
    agents: Mapping[str, Runnable]
    tenants: Tenants
    deps: Any
    commits: Commits
    heartbeat: Heartbeat
    observers: Sequence[Observer]
    wake_relay: Callable[[], None]
    wake_scheduler: Callable[[], None]
    draining: bool = False
    threads: Threads = field(default_factory=Threads)
    quarantine: CrashQuarantine = field(default_factory=CrashQuarantine)
    # Transactional tools must leave connections for commits.
    transactions: asyncio.Semaphore = field(
        default_factory=lambda: asyncio.Semaphore(POOL_SIZE // 2)
    )
