"""A kind of wait that runkeel does not have, written as it would be in `core/waits`."""

from dataclasses import dataclass
from typing import Literal

from runkeel.core.waits import CallResult, Decision, DecisionCommand, Wait
from runkeel.core.wire.events import WaitEventData
from runkeel.core.wire.fields import Id, Name


class ConfirmCommand(DecisionCommand):
    """Say that a parcel has arrived."""

    name = "confirm"

    delivery_id: Id
    by: Name
    condition: str = "intact"

    @property
    def decision(self):
        return Decision(wait_id=self.delivery_id, verdict="arrived", by=self.by, signature=None)


class DeliveryExpected(WaitEventData):
    """A call waits for a parcel."""

    event_name = "delivery.expected"

    delivery_id: str
    parcel: str
    expires_at: str


class DeliveryEnded(WaitEventData):
    """A call no longer waits for its parcel."""

    event_name = "delivery.ended"

    delivery_id: str
    verdict: Literal["arrived", "expired", "withdrawn"]
    by: str | None = None


@dataclass(frozen=True, kw_only=True)
class DeliveryWait(Wait):
    topic = "delivery"
    noun = "delivery"
    command = ConfirmCommand
    verdicts = ("arrived",)
    opened_event = DeliveryExpected
    settled_event = DeliveryEnded
    id_field = "delivery_id"

    parcel: str

    def result_of(self, decision):
        return CallResult("done", f"{decision.by} has {self.parcel}")
