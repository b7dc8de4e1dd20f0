"""Entries about model calls, and about what is left out of later prompts."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from runkeel.core.entries.base import Entry, stored_as
from runkeel.core.jsontext import Json
from runkeel.core.request import ToolCallSpec
from runkeel.core.times import timestamp
from runkeel.core.transcript import HistoryObjection
from runkeel.core.typed_json import stored_name
from runkeel.core.usage import Usage

DelayReason = Literal[
    "outage",  # The worker's breaker for the model is open.
    "rate_limit",  # The provider has asked this worker to hold all its calls back.
    "budget",  # Other runs have reserved what is left of the tenant's budget.
    "tenant_lookup",  # The module's `tenants` function is failing.
]


@dataclass(frozen=True, slots=True)
class Outage:
    """A model whose calls have all failed since some time, as far as one worker knows."""

    endpoint: str  # The model's name and its server's address.
    since: int

    def __str__(self) -> str:
        whole_seconds = timestamp(self.since).partition(".")[0]
        return f"{self.endpoint} has been down since {whole_seconds}Z"


@stored_as("delayed", added_in=2)
class ModelCallDelayed(Entry):
    """A model call could not be made, for a reason that lies outside the run."""

    reason: DelayReason
    until: int  # When it is worth trying again.
    line: str | None = None  # Where to wait, if the worker will wake the run when there is room.
    outage: Outage | None = None
    refused_since: int | None = None  # Since when a rate limit has let no call through at all.


@stored_as("reserved")
class ModelCallReserved(Entry):
    """A model call is about to be made. This is what it costs if no reply says otherwise."""

    model: str
    input_tokens: int
    output_tokens: int
    cost: int | None = None
    period: str | None = None  # The period of the tenant's budget that holds the reservation.
    lowered_by: str | None = None  # The limit that lowered the output cap.
    summarises: int | None = None  # Set if the call summarises the messages before this index.
    # As in `Quote`. From these and the reply's count of tokens, the next prompt's size is known.
    prompt_bytes: Annotated[int, stored_name("size")] = 0
    prefix_hash: Annotated[int, stored_name("shape")] = 0
    retry: str | None = None  # Why the call before this one failed, if it did.

    # With these and the messages, the request can be written again. 0.1.0 recorded none of them.
    form: str | None = None  # The id of all that it shares with other runs' requests.
    checksum: int | None = None  # Of its messages, as they were sent.
    output_cap: int | None = None
    streamed: bool = False
    reminder: str | None = None  # The state's summary and the plan, unless as in the last call.
    filled: list[int] | None = None  # The indexes of the messages whose uploads were sent.

    added_fields: ClassVar = dict.fromkeys(
        ("form", "checksum", "output_cap", "streamed", "reminder", "filled"), 2
    )


@dataclass(kw_only=True)
class ModelCallEnded(Entry):
    """What a model call is charged, whether it was answered or not."""

    model: str
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    cost: int | None = 0  # In nano-dollars. None for a model with no price.
    estimated: bool = False
    billed: bool = False  # The cost is the server's own figure, even if the tokens are estimated.

    def charge_reservation(self, reservation: ModelCallReserved) -> None:
        """Charge the whole reservation, for a call that may have been billed and gave no usage."""
        self.input_tokens = reservation.input_tokens
        self.output_tokens = reservation.output_tokens
        self.cost = reservation.cost
        self.estimated = True

    @property
    def spending(self) -> Usage:
        return Usage(
            input_tokens=self.input_tokens,
            cached_tokens=self.cached_tokens,
            output_tokens=self.output_tokens,
            cost=self.cost,
            priced=self.cost or 0,
            estimated=self.estimated,
        )


@stored_as("replied")
class ModelReplied(ModelCallEnded):
    """The model answered, with text, tool calls or both. This begins a step."""

    added_fields: ClassVar = {"billed": 2, "may_be_shown": 2}

    text: str = ""
    calls: list[ToolCallSpec] | None = None
    ending: Literal["stop", "length", "refusal"] = "stop"
    extra: Json | None = None  # The rest of the provider's reply, which goes back to it unchanged.
    hosted: dict[str, int] | None = None  # How often it used each of the provider's own tools.
    # Whether the caller may see text that came with calls. No output guardrail ever checks that.
    may_be_shown: bool = False


@stored_as("modelfailed")
class ModelCallFailed(ModelCallEnded):
    """A model call gave no usable reply."""

    reason: str
    message: str = ""
    retry_at: int = 0
    # Set if the provider may be down. It is not if the provider answers others, and not this run.
    outage: Outage | None = None
    # The model's `patience` covers it, so it uses none of the run's retries or its working time.
    excused: bool = False
    output_cap: int = 0  # The cap that was sent, if it was to blame.

    added_fields: ClassVar = {"outage": 2, "excused": 2, "billed": 2, "output_cap": 2}


@stored_as("unsent", added_in=2)
class ModelCallWithdrawn(ModelCallEnded):
    """A pause came between a reservation and its call, which was never sent. It does not count."""


@stored_as("repriced", added_in=2)
class PriceCorrected(Entry):
    """A model has been billed at more than its price, so later calls reserve more."""

    model: str
    price_id: str
    percent: int  # What was billed, in percent of the price.
    is_new: bool = False  # This run's own call proved it. Otherwise another run's did.


@stored_as("fellback")
class ModelFellBack(Entry):
    """Later calls go to the next of the agent's models."""


@stored_as("firstmodel", added_in=2)
class ModelsStartedOver(Entry):
    """The last fallback is down too, so later calls go to the agent's first model again."""


@stored_as("cleared")
class OldResultsCleared(Entry):
    """Long tool results before this index are left out of later prompts."""

    before: int


@stored_as("resultscut", added_in=2)
class FreshResultsCut(Entry):
    """The latest step's tool results are cut to this length in later prompts."""

    characters: int


@stored_as("withdrawn", added_in=2)
class HistoryWithdrawn(Entry):
    """Parts of earlier messages that a provider refused are left out of later prompts."""

    objection: HistoryObjection


@stored_as("leftout", added_in=2)
class UnansweredLeftOut(Entry):
    """Earlier turns' inputs that no model has answered are left out of this run's later prompts."""
