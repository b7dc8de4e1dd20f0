"""An event on its way out: its data in a CloudEvents envelope, at a size that the broker takes."""

import json
from dataclasses import dataclass
from typing import Generic, TypeVar
from urllib.parse import quote

from runkeel.core.jsontext import Json, digest, dumps
from runkeel.core.times import timestamp
from runkeel.core.wire.events import EventData
from runkeel.messages.events import Event

Data = TypeVar("Data", bound=EventData, covariant=True)

# These are left out where they have no value. Any other field that is given is written as null.
_LEFT_OUT_IF_EMPTY = (
    "run_id",
    "command_id",
    "session_id",
    "child_run_id",
    "parent_run_id",
    "cancel_command_id",
    "interrupted_by",
    "dry_run",
    "what_if_of",
)


@dataclass(frozen=True, slots=True)
class EventDraft(Generic[Data]):
    """An event that lacks only the namespace in which it is published."""

    data: Data
    at: int
    about: str = ""  # Tells it from other events of its name and run, and so fixes its id.
    reply_to: str | None = None
    traceparent: str | None = None
    request_digest: str | None = None

    @property
    def name(self) -> str:
        return self.data.event_name

    @property
    def key(self) -> str:
        """Events with one key stay in order, and an erasure finds them by it.

        Both parts may hold a slash, so runs of two tenants can have one key.
        """
        return f"{self.data.tenant}/{self.data.run_id or ''}"

    def data_as_json(self) -> Json:
        data = self.data.model_dump(by_alias=True, exclude_unset=True)
        for name in _LEFT_OUT_IF_EMPTY:
            if name in data and not data[name]:
                del data[name]
        return data

    def body(self, namespace: str) -> str:
        """Return the CloudEvent as JSON. A repeat of an event has the same id."""
        identity = [namespace, self.data.tenant, self.data.run_id, self.name, self.about]
        envelope = Event(
            specversion="1.0",
            id=digest(identity)[:32],
            source=f"/runkeel/{namespace}",
            type=f"runkeel.{self.name}",
            subject=self.data.run_id,
            time=timestamp(self.at),
            sequence=f"{self.at:020d}",
            requestdigest=self.request_digest,
            data=self.data_as_json(),
        )
        attributes = {"traceparent": self.traceparent, "datacontenttype": "application/json"}
        fields = vars(envelope) | attributes
        return dumps({name: value for name, value in fields.items() if value is not None})


def shrink_to_fit(body: str, max_bytes: int) -> str:
    """Return an event that the broker will take, by leaving its largest fields out.

    They stay in the database, and the event says which they are.
    """
    if len(body) <= max_bytes:
        return body
    event = json.loads(body)
    data = event["data"]
    for name in sorted(data, key=lambda name: len(dumps(data[name])), reverse=True):
        del data[name]
        if name == "output":
            path = "/".join(quote(data[part], safe="") for part in ("tenant", "run_id"))
            data["output_ref"] = f"runkeel:{path}/output"
        else:
            data.setdefault("omitted", []).append(name)
        body = dumps(event)
        if len(body) <= max_bytes:
            break
    return body
