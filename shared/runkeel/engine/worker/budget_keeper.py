"""Keeping the stored budgets as the tenants now have them, for reports to show.

A call is always checked against the budget that its worker looks up, and stores that budget with
its reservation. But a call that is refused reserves nothing, and neither does one whose budget was
removed. Without this task, the database would go on showing the budget before such a change.
"""

import time
from collections.abc import Collection, Mapping
from functools import partial

from runkeel.definitions.tenant import budget_of, period_at
from runkeel.engine.tenants import UNAVAILABLE, Tenants
from runkeel.engine.worker.alarm import Alarm
from runkeel.store import budgets
from runkeel.store.budgets import Cap
from runkeel.store.database import Database

_PAUSE_SECONDS = 10
# Each may be a call of the module's `tenants` function, so many tenants take several looks.
_TENANTS_IN_A_LOOK = 200


class BudgetKeeper:
    """The task that compares stored budgets with the declared ones, and corrects them.

    Other workers may serve another module, with other tenants or none. So a worker speaks only for
    a budget that one of its own agents was the last to use.
    """

    def __init__(self, db: Database, tenants: Tenants, agents: Collection[str]) -> None:
        self._db = db
        self._tenants = tenants
        self._agents = agents
        self._refused: dict[str, str] = {}  # For each tenant, the agent of the call.
        self._last_tenant = ""  # Where the previous look stopped.
        self._alarm = Alarm()

    def call_was_refused(self, tenant: str, agent: str) -> None:
        """Look at a tenant's budget soon, because it has just been too small for a call."""
        self._refused[tenant] = agent
        self._alarm.ring()

    async def serve(self) -> None:
        """Keep the budgets until cancelled."""
        next_look_at = time.monotonic()
        while True:
            refused, self._refused = self._refused, {}
            await self._db.retry_while_down(partial(self._look_at, refused, has_refused=True))
            if time.monotonic() >= next_look_at:
                await self._db.retry_while_down(self.look_at_next)
                next_look_at = time.monotonic() + _PAUSE_SECONDS
            await self._alarm.wait(next_look_at - time.monotonic())

    async def look_at_next(self) -> None:
        """Look at the next of the tenants that have a stored budget, going round them all."""
        async with self._db.read() as connection:
            last_users = await budgets.last_used_by(
                connection, self._periods(), self._agents, self._last_tenant, _TENANTS_IN_A_LOOK
            )
        await self._look_at(last_users, has_refused=False)
        self._last_tenant = list(last_users)[-1] if len(last_users) == _TENANTS_IN_A_LOOK else ""

    async def _look_at(
        self, agent_by_tenant: Mapping[str, str | None], *, has_refused: bool
    ) -> None:
        if not agent_by_tenant:
            return
        periods = self._periods()
        async with self._db.read() as connection:
            stored = await budgets.in_force(connection, periods, agent_by_tenant)
        for name, agent in agent_by_tenant.items():
            tenant = await self._tenants.look_up(name)
            if tenant is UNAVAILABLE:
                continue
            declared = None
            if tenant and (cap := budget_of(tenant)) is not None:
                declared = Cap(period_at(tenant.period, self._db.clock()), cap)
            if stored[name] != ([declared] if declared else []):
                async with self._db.transaction() as connection:
                    await budgets.put_in_force(
                        connection, name, periods, declared, agent, has_refused=has_refused
                    )

    def _periods(self) -> list[str]:
        return budgets.periods_at(self._db.clock())
