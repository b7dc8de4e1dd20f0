"""Decides when the history has to be shortened before the next step, and how."""

from runkeel.core.actions import Action, CallModel, Note, stop_run
from runkeel.core.entries import OldResultsCleared
from runkeel.core.rules import Rules
from runkeel.core.run import Run

_CHARACTERS_PER_TOKEN = 4


def fit_the_prompt(run: Run, rules: Rules) -> Action:
    """Return the call for the next step, or the compaction that has to come before it."""
    if run.model.overflows:
        problem = "the prompt is too long for the model, and cannot be compacted"
        return _compact(run) or stop_run("context_overflow", problem)
    is_long = rules.compact_at and _prompt_tokens(run) > rules.compact_at
    if is_long and not run.model.just_summarised:
        return _compact(run) or CallModel()
    return CallModel()


def _prompt_tokens(run: Run) -> int:
    """Estimate the next prompt, from the provider's count of the last one where there is one."""
    exchange, measured_size = run.model.last_exchange, run.model.measured_size
    if exchange and exchange.measures_the_prompt and measured_size is not None:
        added = run.transcript.size - measured_size
        return exchange.reply.input_tokens + added // _CHARACTERS_PER_TOKEN
    return run.transcript.size // _CHARACTERS_PER_TOKEN


def _compact(run: Run) -> Action | None:
    """Return the cheapest way to shorten the history, or None if there is none left."""
    before = run.transcript.clearable_before()
    if before is not None:
        return Note([OldResultsCleared(before=before)])
    # A request for a summary can overflow too. Each time that it does, half as much is summarised.
    ends = run.transcript.summary_ends()
    usable = len(ends) // 2 ** max(run.model.overflows - 1, 0)
    return CallModel(summarise_before=ends[usable - 1]) if usable else None
