"""What changes in a run's state when it goes on under a new id, as a retry or as a what-if."""

from dataclasses import replace
from typing import TYPE_CHECKING

from runkeel.core.entries import RunRetried, WhatIfBegan
from runkeel.core.output_caps import CapHistory
from runkeel.core.request import LimitOverrides
from runkeel.core.run_instructions import Instructions
from runkeel.core.run_parts import Ending
from runkeel.core.transcript import Message

if TYPE_CHECKING:
    from runkeel.core.run import Run


def apply_retry(run: "Run", entry: RunRetried) -> None:
    """Let a failed run go on, with its repairs and repetitions forgotten."""
    _go_on(run, entry)
    run.ending = Ending()
    run.calls.repetitions.clear()
    for index, effect in enumerate(run.calls.effects):
        verdict = (entry.resolved or {}).get(effect.call_id)
        if verdict and effect.outcome == "unknown":
            run.calls.effects[index] = replace(effect, outcome=verdict)
            finding = "took effect" if verdict == "done" else "did not take effect"
            note = f"[The {effect.tool} call whose outcome was unknown {finding}.]"
            run.transcript.add(Message("user", note))
            result = (entry.results or {}).get(effect.call_id, note)
            run.calls.resolve(effect.call_id, verdict == "done", result)
    _take_back_provisional_results(run)


def apply_what_if(run: "Run", entry: WhatIfBegan) -> None:
    """Let a copy go on. All that counts towards a limit stays, but the effects are not its own."""
    _go_on(run, entry)
    run.ending = Ending(repairs=run.ending.repairs)
    _take_back_provisional_results(run)
    run.calls.effects = []
    run.calls.has_unlisted_effects = False
    run.versions = {**(entry.later_versions or {}), **run.versions, run.agent: entry.agent_version}
    if not run.usage.steps:
        run.input_checked = False


def _go_on(run: "Run", entry: RunRetried) -> None:
    limits = run.request.limits
    if entry.limits is not None:
        limits = (limits or LimitOverrides()).updated_with(entry.limits)
    run.request = replace(
        run.request,
        run_id=entry.run_id,
        command_id=entry.command_id,
        limits=limits,
        not_before=None,
        deadline=None,
    )
    run.joins_later = False
    run.awaits_turn = entry.awaits_turn
    run.times.requested_at = entry.at
    run.instructions = Instructions()
    run.caps = CapHistory() if run.model.index else replace(run.caps, lowest_refused=None)
    run.model.start_afresh()
    run.transcript.offer_all_again()


def _take_back_provisional_results(run: "Run") -> None:
    """Open again the calls that a `Fatal` kept from doing anything. Each still counts once."""
    run.calls.fatal = None
    for call in (provisional := run.calls.provisional()):
        if call.result and call.result.outcome != "skipped":
            run.usage.tool_calls -= 1
        run.calls.reopen(call, run.run_id)
    if provisional:
        run.calls.held_back = run.transcript.take_back_results()
