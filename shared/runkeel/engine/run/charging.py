"""The money of one model call: its worst case is reserved before, and its cost charged after."""

from dataclasses import dataclass

from runkeel.core.entries import ModelCallEnded, RunStopping
from runkeel.core.reserve import Quote, Reservation, reserve
from runkeel.definitions.tenant import Tenant, budget_of, period_at
from runkeel.engine.run.context import RunContext
from runkeel.engine.run.delays import delayed
from runkeel.models.quoting import Quoter
from runkeel.models.wire import Reply
from runkeel.store import budgets
from runkeel.store.writes import Changes, Movement


@dataclass(slots=True)
class Cashier:
    """Pays for one model call, from the run's limits and its tenant's budget."""

    context: RunContext
    quoter: Quoter
    tenant: Tenant
    quote: Quote
    summarise_before: int | None

    async def reserve(self) -> Reservation | RunStopping | None:
        """Commit the call's worst case, or return why the run cannot afford it.

        Return None if the call is not to be made now.
        """
        context, run = self.context, self.context.run
        budget = budget_left = budget_of(self.tenant)
        period = "" if budget is None else period_at(self.tenant.period, context.worker.db.clock())
        refused_cost = None
        while True:
            reservation = reserve(run, context.rules, self.quote, budget_left)
            if isinstance(reservation, RunStopping):
                return reservation
            entry = reservation.entry
            entry.summarises = self.summarise_before
            if budget is None:
                return reservation if await context.recorder.commit(entry) else None
            if entry.cost == refused_cost:
                # It fits beside what is spent, but not beside what other runs have reserved.
                context.note(delayed(context, "budget"))
                return None
            entry.period = period
            movement = Movement(run.tenant, period, reserved=entry.cost or 0, cap=budget)
            try:
                landed = await context.recorder.commit(entry, also=Changes(movements=[movement]))
                return reservation if landed else None
            except budgets.OverBudget:
                # Try a smaller one. What others have only reserved may come back, so it is ignored.
                await context.recorder.flush()
                refused_cost = entry.cost
                budget_left = budget - await self._spent_in(period)

    def charge(self, entry: ModelCallEnded, reservation: Reservation, reply: Reply) -> None:
        """Charge what the reply says that it used, or the whole reservation if it does not say."""
        if reply.tokens is None:
            entry.charge_reservation(reservation.entry)
            return
        entry.input_tokens = reply.tokens.input
        entry.cached_tokens = reply.tokens.cached
        entry.output_tokens = reply.tokens.output
        entry.cost = self.quoter.cost(self.quote, reply.tokens, reply.hosted)

    async def _spent_in(self, period: str) -> int:
        db = self.context.worker.db

        async def read() -> int:
            async with db.read() as connection:
                return await budgets.spent(connection, self.context.run.tenant, period)

        return await db.retry_while_down(read)
