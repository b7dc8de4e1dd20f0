"""One model call: reserve its worst case, commit that, call, and note what it really cost.

Nothing here chooses to retry, wait or fall back. It journals why a call failed or could not be
made, and `core.next_step` decides what follows.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import structlog

from runkeel import failpoints, unexpected
from runkeel.core.actions import CallModel
from runkeel.core.entries import ModelCallFailed, ModelCallWithdrawn, ModelReplied, RunStopping
from runkeel.core.next_step import cut_off_model_call, record_failure, unknown_tenant
from runkeel.core.outages import when_unaffordable
from runkeel.core.request import ToolCallSpec
from runkeel.core.reserve import Reservation
from runkeel.core.transcript import Message
from runkeel.core.unanswered import stop_or_leave_out
from runkeel.core.uploads import as_sent, uploads_in
from runkeel.definitions.tenant import Tenant
from runkeel.engine.interruptions import Interrupted
from runkeel.engine.run import pausing
from runkeel.engine.run.call_timer import CallTimer
from runkeel.engine.run.charging import Cashier, has_cap_on_cost
from runkeel.engine.run.context import RunContext
from runkeel.engine.run.delays import delayed
from runkeel.engine.run.limiting import LimitedCall
from runkeel.engine.run.prompts import prompt_for_step, prompt_for_summary
from runkeel.engine.run.request_records import RequestRecord
from runkeel.engine.run.uploads import filled_messages
from runkeel.engine.tenants import UNAVAILABLE
from runkeel.engine.threads import users_code
from runkeel.logs import log
from runkeel.models.endpoint import Endpoint, Request
from runkeel.models.replies import sendable_calls
from runkeel.models.streams.reader import Listener
from runkeel.models.wire import ModelError, Reply


async def call_model(context: RunContext, summarise_before: int | None) -> None:
    if summarise_before is not None or not uploads_in(context.run.transcript.messages):
        await _call_model(context, summarise_before, filled_copies={})
        return
    async with filled_messages(context) as filled_copies:
        if filled_copies is not None:
            await _call_model(context, None, filled_copies)


async def _call_model(
    context: RunContext, summarise_before: int | None, filled_copies: Mapping[int, Message]
) -> None:
    run = context.run
    structlog.contextvars.bind_contextvars(step=run.usage.steps + 1)
    tenant = await context.worker.tenants.look_up(run.tenant)
    if tenant is None:
        context.note(unknown_tenant(run))
        return
    if tenant is UNAVAILABLE:
        context.note(delayed(context, "tenant_lookup"))
        return

    endpoint = context.agent.endpoint_for(run)
    limited = LimitedCall(
        context, endpoint.breaker(tenant.api_key), endpoint.throttle(tenant.api_key)
    )
    if delay := limited.delay():
        context.note(delay)
        return

    request = _build_request(context, endpoint, tenant, summarise_before, filled_copies)
    if isinstance(request, RunStopping):
        context.note(stop_or_leave_out(run, request))
        return
    cashier = Cashier(context, endpoint.quoter, tenant, request.quote, summarise_before)
    call = _ModelCall(context, endpoint, limited, tenant, request, cashier, summarise_before)
    is_shown = summarise_before is None and context.reporter.shows_text_of(context.agent)
    record = RequestRecord(
        context, request, is_streamed=is_shown and request.needs.streams, filled=[*filled_copies]
    )
    with limited:  # The call counts as in flight, for its breaker and its throttle.
        reservation = await cashier.reserve(record)
        if isinstance(reservation, RunStopping):
            entry = when_unaffordable(run, context.rules, reservation, limited.outage)
            context.note(stop_or_leave_out(run, reservation) if entry is reservation else entry)
        elif reservation:
            await context.recorder.confirm_ownership()
            await pausing.catch_up(context)
            if pausing.holds_back(context, CallModel(summarise_before)):
                context.note(ModelCallWithdrawn(model=reservation.entry.model))
            else:
                await call.send(reservation)


def _build_request(
    context: RunContext,
    endpoint: Endpoint,
    tenant: Tenant,
    summarise_before: int | None,
    filled_copies: Mapping[int, Message],
) -> Request | RunStopping:
    run = context.run
    try:
        if summarise_before is None:
            with users_code():
                prompt = prompt_for_step(context.agent, run)
        else:
            prompt = prompt_for_summary(run, summarise_before)
    except Exception as error:  # From the user's own `Memory.summary`.
        unexpected.report("the state's summary failed", error, hook="summary")
        problem = f"the state's summary failed ({type(error).__name__})"
        return RunStopping(code="invalid_state", message=problem)
    if uploads_in(prompt.messages):
        prompt = replace(prompt, messages=as_sent(prompt.messages, filled_copies))
    if has_cap_on_cost(context, tenant):
        prompt = replace(prompt, service_tier=endpoint.quoter.tier_under_cap)
    try:
        return endpoint.request(prompt, run.transcript)
    except ModelError as error:
        return RunStopping(code=error.reason, message=f"{endpoint.model.name}: {error.message}")


@dataclass(slots=True)
class _ModelCall:
    """A request that is ready to be paid for and sent."""

    context: RunContext
    endpoint: Endpoint
    limited: LimitedCall
    tenant: Tenant
    request: Request
    cashier: Cashier
    summarise_before: int | None

    async def send(self, reservation: Reservation) -> None:
        """Make the call, and note its reply or its failure."""
        context = self.context
        timer = CallTimer(self._timeout(reservation), context.within_limits(math.inf))
        is_summary = self.summarise_before is not None
        shown = None if is_summary else context.reporter.text_of_next_reply(context.agent)
        failpoints.reach("model.before")
        try:
            async with context.lease.interruptible(timer.first_limit) as work:
                timer.extend = work.extend
                reply = await self.endpoint.send(
                    self.request,
                    reservation.output_cap,
                    self.tenant.api_key,
                    context.tool_context,
                    Listener(shown, timer.heard) if shown else None,
                )
            self.endpoint.timeouts.record_reply(timer.longest_silence)
            self.cashier.refuse_if_cut_short(reservation, reply)
            if is_summary and (reply.ending == "refusal" or not reply.text):
                raise ModelError("bad_reply", "the summary is empty", billed=True, reply=reply)
        except Interrupted:
            context.note(cut_off_model_call(reservation.entry))
        except TimeoutError:
            error = ModelError("timeout", timer.problem, billed=True)
            self._note_failure(reservation, error, cut_after=timer.cut_after)
        except ModelError as error:
            self._note_failure(reservation, error)
        else:
            failpoints.reach("model.after")
            self.limited.record_reply()
            self._note_reply(reservation, reply)
            if shown and reply.ending == "stop":
                shown.complete(reply.text)  # With what was held back, in case it was markup.

    def _timeout(self, reservation: Reservation) -> float:
        run = self.context.run
        tokens = reservation.output_cap or self.request.quote.output.wanted(run.caps, 0)
        failure = run.model.last_failure
        has_timed_out = failure is not None and failure.reason == "timeout"
        may_be_long = run.caps.just_cut or has_timed_out
        return self.endpoint.timeouts.seconds_for(tokens, may_be_long=may_be_long)

    def _note_failure(
        self, reservation: Reservation, error: ModelError, *, cut_after: float | None = None
    ) -> None:
        """Note a failure. If the run's own limits ended the call, `cut_after` is its seconds."""
        context = self.context
        failure = ModelCallFailed(
            model=reservation.entry.model,
            reason=error.reason,
            message=error.message,
            retry_at=context.retry_time(context.run.model.failures, error.retry_after),
        )
        self.cashier.settle_failure(failure, reservation, error)
        if cut_after is None:
            self.limited.record_failure(failure, error)
        else:
            self.limited.record_silence(failure, error, cut_after)
        context.note(*record_failure(context.run, failure, error.objection))

    def _note_reply(self, reservation: Reservation, reply: Reply) -> None:
        context, cap = self.context, reservation.output_cap
        effects = {name: rule.effect for name, rule in context.rules.tools.items()}
        calls = [
            ToolCallSpec(call.wire_id, call.tool, call.arguments, effects.get(call.tool))
            for call in sendable_calls(reply, context.run.transcript)
        ]
        has_remark = bool(reply.text and calls) and self.summarise_before is None
        replied = ModelReplied(
            model=reservation.entry.model,
            text=reply.text,
            calls=calls or None,
            ending=reply.ending,
            extra=reply.extra,
            hosted=reply.hosted or None,
            may_be_shown=has_remark and context.agent.shows_text_beside_calls,
        )
        self.cashier.charge(replied, reservation, reply)
        context.note(replied)
        if cap is not None and reply.tokens and reply.tokens.output > cap:
            log.warning("the server ignored the output cap", model=replied.model, cap=cap)
