"""The money of one model call: its worst case is reserved before, and its cost charged after."""

import re
import time
from dataclasses import dataclass

from runkeel.core.entries import (
    ModelCallEnded,
    ModelCallFailed,
    PriceCorrected,
    RunResumed,
    RunStopping,
)
from runkeel.core.money import FULL_PRICE
from runkeel.core.output_caps import CAP_TOO_HIGH, CAP_TOO_LOW
from runkeel.core.reserve import Quote, Reservation, reserve
from runkeel.definitions.tenant import Tenant, budget_of, period_at
from runkeel.engine.run.context import RunContext
from runkeel.engine.run.delays import delayed
from runkeel.engine.run.request_records import RequestRecord
from runkeel.logs import log
from runkeel.models.quoting import Quoter
from runkeel.models.wire import ModelError, Reply
from runkeel.store import budgets
from runkeel.store.writes import Movement

_ABOUT_THE_CAP = re.compile(r"max_?(completion_?|output_?|new_?)?tokens", re.I)
# A reply that a cap has cut off may be counted as a little shorter than the cap.
_NEARLY_ALL = 0.9


def has_cap_on_cost(context: RunContext, tenant: Tenant) -> bool:
    return context.rules.max_cost is not None or tenant.budget_usd is not None


@dataclass(slots=True)
class Cashier:
    """Pays for one model call, from the run's limits and its tenant's budget."""

    context: RunContext
    quoter: Quoter
    tenant: Tenant
    quote: Quote
    summarise_before: int | None

    async def reserve(self, record: RequestRecord) -> Reservation | RunStopping | None:
        """Commit the call's worst case, or return why the run cannot afford it.

        Return None if the call is not to be made now.
        """
        context, run = self.context, self.context.run
        await self._take_over_correction()
        budget = budget_left = budget_of(self.tenant)
        period = "" if budget is None else period_at(self.tenant.period, context.worker.db.clock())
        refused_cost = None
        while True:
            reservation = reserve(run, context.rules, self.quote, budget_left)
            if isinstance(reservation, RunStopping):
                if reservation.code == "tenant_budget":
                    context.worker.budgets.call_was_refused(run.tenant, run.agent)
                return reservation
            entry = reservation.entry
            entry.summarises = self.summarise_before
            if budget is None:
                return reservation if await record.commit(reservation) else None
            if entry.cost == refused_cost:
                # It fits beside what is spent, but not beside what other runs have reserved.
                context.note(delayed(context, "budget"))
                return None
            entry.period = period
            movement = Movement(
                run.tenant,
                period,
                reserved=entry.cost or 0,
                cap=budget,
                within_half=not run.caps.just_cut,
                agent=run.agent,
            )
            try:
                return reservation if await record.commit(reservation, movement) else None
            except budgets.OverBudget:
                # Try a smaller one. What others have only reserved may come back, so it is ignored.
                await context.recorder.flush()
                refused_cost = entry.cost
                spent = await context.worker.db.read_when_up(budgets.spent, run.tenant, period)
                budget_left = budget - spent

    def refuse_if_cut_short(self, reservation: Reservation, reply: Reply) -> None:
        """Raise `ModelError` for a reply that our cap cut short, if it can have a higher one."""
        cap = reservation.output_cap
        if reply.ending != "length" or cap is None or not reservation.cap_can_rise:
            return
        # A reply that ends well short of the cap met a limit of the server's own. But some servers
        # leave reasoning out of their count, which shows in a reply with nothing in it.
        ended_short = reply.tokens is not None and reply.tokens.output < cap * _NEARLY_ALL
        if not (ended_short and (reply.text or reply.calls)):
            problem = f"the reply needs more than {cap} output tokens"
            raise ModelError(CAP_TOO_LOW, problem, billed=True, reply=reply)

    def settle_failure(
        self, failure: ModelCallFailed, reservation: Reservation, error: ModelError
    ) -> None:
        """Charge a failed call if it may have been billed, and say if its cap was to blame."""
        if error.billed:
            self.charge(failure, reservation, error.reply)
        cap, safe_cap = reservation.output_cap or 0, self.quote.output.safe_cap
        if safe_cap is not None and cap > safe_cap and self._may_refuse_the_cap(error):
            failure.reason = CAP_TOO_HIGH
            error.objection = None
        if failure.reason in (CAP_TOO_LOW, CAP_TOO_HIGH):
            failure.output_cap = cap
            failure.retry_at = 0

    def charge(self, entry: ModelCallEnded, reservation: Reservation, reply: Reply) -> None:
        """Charge the reply's bill, or else the usage that it states, or else the reservation."""
        if reply.tokens is None:
            entry.charge_reservation(reservation.entry)
        else:
            entry.input_tokens = reply.tokens.input
            entry.cached_tokens = reply.tokens.cached
            entry.output_tokens = reply.tokens.output
            percent = self._correction or FULL_PRICE
            entry.cost = self.quoter.cost(self.quote, reply, percent)
        if reply.bill is not None:
            entry.cost = reply.bill
            entry.billed = True
        # Under a cap the reserved tokens are a bound. Otherwise they are only a guess.
        if reply.tokens is not None or has_cap_on_cost(self.context, self.tenant):
            self._check_the_price(entry, reply)

    @property
    def _correction(self) -> int | None:
        return self.context.run.price_corrections.get(self.quote.price_id)

    async def _take_over_correction(self) -> None:
        """Journal what other runs have found out about the price, for the core to go by."""
        context, quote = self.context, self.quote
        worker = context.worker
        if has_cap_on_cost(context, self.tenant):
            began = time.monotonic()
            await worker.known_prices.refresh(worker.db)
            if worker.db.failed_at > began:
                context.note(RunResumed(reason="delay"))  # An outage is not working time.
        percent = worker.known_prices.correction(quote.price_id)
        if percent and percent > (self._correction or 0):
            context.note(
                PriceCorrected(model=quote.model, price_id=quote.price_id, percent=percent)
            )

    def _check_the_price(self, charged: ModelCallEnded, reply: Reply) -> None:
        """Correct the price if the call cost more than the price allows for its tokens."""
        quote = self.quote
        percent = self.quoter.percent_of_price(quote, reply, charged)
        if percent <= (self._correction or FULL_PRICE):
            return
        log.warning("a reply has proved the price too low", model=quote.model, percent=percent)
        self.context.worker.known_prices.learn(quote.price_id, percent)
        self.context.note(
            PriceCorrected(model=quote.model, price_id=quote.price_id, percent=percent, is_new=True)
        )

    def _may_refuse_the_cap(self, error: ModelError) -> bool:
        if error.reason == "context_overflow":  # Many servers count the cap as part of the prompt.
            return True
        is_our_guess = self.quote.output.stated_cap is None
        is_about_it = error.reason == "bad_request" and _ABOUT_THE_CAP.search(error.message)
        return is_our_guess and bool(is_about_it)
