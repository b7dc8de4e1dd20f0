"""The AsyncAPI document, generated from the models that read commands and describe events."""

from collections.abc import Iterable
from importlib.metadata import version

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from runkeel.core.jsontext import Json
from runkeel.messages.catalog import COMMAND_MODELS
from runkeel.messages.events import EVENT_MODELS, Event
from runkeel.messages.live import LIVE_MODELS

_ONE_EVENT_STREAM = ("redis", "kafka")
_DESCRIPTION = (
    "A worker that runs LLM agents durably. Delivery is at least once in both directions: "
    "repeating a command is harmless, and a repeated event has the same `id`. "
    "Consumers must tolerate new fields, events and codes."
)
_ADDRESSES_BY_PROTOCOL = {
    "nats": "Addresses are JetStream subjects.",
    "amqp": "Addresses are routing keys of the topic exchange named after the namespace.",
    "redis": "Addresses are streams. A message is the field `data` of an entry.",
    "kafka": "Addresses are topics. Events are keyed by run.",
}


_LIVE_BY_PROTOCOL = {
    "nats": "A core subject, which no stream stores.",
    "amqp": "A routing key. Bind a queue of your own to it.",
    "redis": "A Pub/Sub channel, and not a stream.",
    "kafka": "A topic, which you create.",
}
_TOKEN = {"parameters": {"token": {"description": "The `reply_to` of the run."}}}


def document(namespace: str = "runkeel", scheme: str | None = None) -> Json:
    """Return the AsyncAPI document of a namespace.

    `scheme` is that of the broker's URL. Without one, the addresses are those of NATS.
    """
    protocol = next(
        (name for name in _ADDRESSES_BY_PROTOCOL if (scheme or "").lower().startswith(name)), "nats"
    )
    channels = {
        f"commands.{name}": _channel(f"{namespace}.commands.{name}", [name])
        for name in COMMAND_MODELS
    }
    if protocol in _ONE_EVENT_STREAM:
        channels["events"] = _channel(f"{namespace}.events", EVENT_MODELS)
    else:
        for name in EVENT_MODELS:
            channels[f"events.{name}"] = _channel(f"{namespace}.events.{name}", [name])
    channels["replies"] = _channel(f"{namespace}.replies.{{token}}", EVENT_MODELS) | _TOKEN
    about_live = f"Of runs with `stream`. Any may be lost. {_LIVE_BY_PROTOCOL[protocol]}"
    live = _channel(f"{namespace}.live.{{token}}", LIVE_MODELS)
    channels["live"] = live | _TOKEN | {"description": about_live}
    # The document may be served to anyone, so it does not say where the broker is.
    host = {"host": {"description": "The broker's host and port."}}
    server = {"host": "{host}", "variables": host, "protocol": protocol}
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "runkeel", "version": version("runkeel"), "description": _DESCRIPTION},
        "defaultContentType": "application/json",
        "servers": {"broker": server | {"description": _ADDRESSES_BY_PROTOCOL[protocol]}},
        "channels": channels,
        "operations": {
            name: {
                "action": "receive" if name.startswith("commands.") else "send",
                "channel": {"$ref": f"#/channels/{name}"},
            }
            for name in channels
        },
        "components": {
            "messages": {
                **{name: _command(name, model) for name, model in COMMAND_MODELS.items()},
                **{name: _event(name, model) for name, model in EVENT_MODELS.items()},
                **{name: _event(name, model) for name, model in LIVE_MODELS.items()},
            },
            "schemas": _schemas(),
        },
    }


def _channel(address: str, names: Iterable[str]) -> Json:
    messages = {name: {"$ref": f"#/components/messages/{name}"} for name in names}
    return {"address": address, "messages": messages}


def _command(name: str, model: type[BaseModel]) -> Json:
    wrapped = {
        "description": "The same, as the `data` of a structured CloudEvent.",
        "type": "object",
        "required": ["specversion", "data"],
        "properties": {"data": _ref(model)},
    }
    encoded = {
        "description": "The same, as JSON text in a CloudEvent's `data`, or in its `data_base64`.",
        "type": "object",
        "required": ["specversion"],
        "oneOf": [
            {"required": [field], "properties": {field: {"type": "string"}}}
            for field in ("data", "data_base64")
        ],
    }
    payload = {"oneOf": [_ref(model), wrapped, encoded]}
    return {"name": name, "summary": model.__doc__, "payload": payload}


def _event(name: str, model: type[BaseModel]) -> Json:
    own = {"properties": {"type": {"const": f"runkeel.{name}"}, "data": _ref(model)}}
    return {"name": name, "summary": model.__doc__, "payload": {"allOf": [_ref(Event), own]}}


def _ref(model: type[BaseModel]) -> Json:
    return {"$ref": f"#/components/schemas/{model.__name__}"}


def _schemas() -> Json:
    models: list[type[BaseModel]] = [*COMMAND_MODELS.values(), *EVENT_MODELS.values(), Event]
    models += LIVE_MODELS.values()
    _, found = models_json_schema(
        [(model, "validation") for model in models], ref_template="#/components/schemas/{model}"
    )
    schemas: Json = found["$defs"]
    # A command's nulls are dropped before its model sees them.
    for model in COMMAND_MODELS.values():
        schema = schemas[model.__name__]
        schema["properties"]["tenant"]["type"] = ["string", "null"]
        for name in schema.get("required", ()):
            if "type" not in schema["properties"][name]:
                schema["properties"][name]["not"] = {"type": "null"}
    return schemas
