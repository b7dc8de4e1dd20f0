"""Decides when the prompt has to be shortened before the next step, and how.

Old results are cleared first, and then the history is summarised. Results that the model has yet
to read are cut only if that is not enough.
"""

from bisect import bisect_right

from runkeel.core.actions import Action, CallModel, Note, stop_run
from runkeel.core.entries import FreshResultsCut, OldResultsCleared
from runkeel.core.output_caps import CAUTIOUS_BYTES_PER_TOKEN
from runkeel.core.refused_history import offered_messages
from runkeel.core.rules import Rules
from runkeel.core.run import Run
from runkeel.core.transcript import Message, Transcript, cut_to_fit

# A prompt may fill this share of a context window. The rest is for the reply.
COMPACT_AT_SHARE = 0.75

_CHARACTERS_PER_TOKEN = 4
_SHORTEST_CUT_RESULT = 400  # In characters. Less of a result would tell the model nothing.
_SUMMARISED_MESSAGE_CHARS = 4000


def fit_the_prompt(run: Run, rules: Rules) -> Action:
    """Return the call for the next step, or the compaction that has to come before it."""
    if run.model.overflows:
        problem = "the prompt is too long for the model, and cannot be compacted"
        return _compact(run) or _halve_results(run) or stop_run("context_overflow", problem)
    if not rules.compact_at or _prompt_tokens(run, rules) <= rules.compact_at:
        return CallModel()
    compaction = None if run.model.just_summarised else _compact(run)
    return compaction or _cut_results_to_fit(run, rules) or CallModel()


def _prompt_tokens(run: Run, rules: Rules) -> int:
    """Estimate the next prompt, from the provider's count of the last one where there is one."""
    preamble_size = rules.preamble_size + _bytes(run.instructions.text or "")
    counted_tokens, other_size = 0, preamble_size + run.transcript.size
    exchange, measured_size = run.model.last_exchange, run.model.measured_size
    if exchange and exchange.measures_the_prompt and measured_size is not None:
        counted_tokens = exchange.reply.input_tokens
        other_size = run.transcript.size - measured_size
    # A character that takes several bytes also takes more of a token.
    other_size += sum(_bytes(text) - len(text) for text in _fresh_results(run))
    return counted_tokens + other_size // _CHARACTERS_PER_TOKEN


def _compact(run: Run) -> Action | None:
    """Return the cheapest way to shorten the history, or None if there is none left."""
    before = run.transcript.clearable_before()
    if before is not None:
        return Note([OldResultsCleared(before=before)])
    # A request for a summary can overflow too. Each time that it does, half as much is summarised.
    ends = run.transcript.summary_ends()
    usable = len(ends) // 2 ** max(run.model.overflows - 1, 0)
    return CallModel(summarise_before=ends[usable - 1]) if usable else None


def _cut_results_to_fit(run: Run, rules: Rules) -> Action | None:
    """Return the cut that makes the prompt fit the current model, or None if none would help."""
    window = rules.model_at(run.model.index).context_window
    prompt_tokens = _prompt_tokens(run, rules)
    if window is None or prompt_tokens <= window * COMPACT_AT_SHARE:
        return None
    results = _fresh_results(run)
    other_tokens = prompt_tokens - sum(map(_bytes, results)) // _CHARACTERS_PER_TOKEN
    room = (window * COMPACT_AT_SHARE - other_tokens) * CAUTIOUS_BYTES_PER_TOKEN

    def bytes_if_cut_to(characters: int) -> int:
        return sum(_bytes(cut_to_fit(text, characters)) for text in results)

    # One length for all, so that short results stay whole and the long ones share what is left.
    lengths = range(_SHORTEST_CUT_RESULT, max(map(len, results), default=0))
    if not lengths:
        return None
    lengths_that_fit = bisect_right(lengths, room, key=bytes_if_cut_to)
    return Note([FreshResultsCut(characters=lengths[max(lengths_that_fit - 1, 0)])])


def _halve_results(run: Run) -> Action | None:
    """Return a cut for a prompt that the provider has refused, whatever our estimate says."""
    half = max(map(len, _fresh_results(run)), default=0) // 2
    return Note([FreshResultsCut(characters=half)]) if half >= _SHORTEST_CUT_RESULT else None


def _fresh_results(run: Run) -> list[str]:
    return [message.text for message in run.transcript.fresh_results()]


def _bytes(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-8", "replace"))


def message_to_summarise(transcript: Transcript, before: int) -> Message:
    """Return the messages before an index as one, for a model to summarise."""
    lines = [_as_line(each) for each in offered_messages(transcript) if each.index < before]
    return Message("user", "\n".join(lines))


def _as_line(message: Message) -> str:
    calls = "".join(f" [calls {call.tool}({call.arguments_text})]" for call in message.calls or ())
    text = message.text + calls
    # An earlier summary is all that is left of what it covers, so it is never cut.
    return f"{message.role}: {text if message.is_summary else text[:_SUMMARISED_MESSAGE_CHARS]}"
