"""A worker's settings. Each is a `RUNKEEL_` variable, and a flag of `runkeel worker`."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from runkeel import defaults
from runkeel.brokers.base import PLAIN_JSON, EventContentType
from runkeel.errors import RunkeelError
from runkeel.messages.problems import describe


class Settings(BaseSettings):
    """What a worker connects to, how much it takes on, and what it reports."""

    model_config = SettingsConfigDict(env_prefix="RUNKEEL_", env_ignore_empty=True)

    broker_url: str | None = Field(
        default=None,
        repr=False,
        description="nats://, amqp://, redis://, kafka:// (not proven) or a TLS form. With none, "
        "commands and events pass through the SQLite file.",
    )
    database_url: str = Field(
        default=defaults.DATABASE_URL, repr=False, description="postgresql:// or sqlite:///FILE."
    )
    namespace: str = Field(
        default=defaults.NAMESPACE, description="The prefix of subjects and stream names."
    )
    event_content_type: EventContentType = Field(
        default=PLAIN_JSON,
        description=(
            "The content type of events on the broker. FastStream's subscribers decode the "
            "default. On RabbitMQ, the CloudEvents SDK needs application/cloudevents+json."
        ),
    )
    http_host: str = Field(
        default="127.0.0.1", description="Where /metrics, /healthz and /readyz listen."
    )
    http_port: int = Field(
        default=9464,
        ge=0,
        le=65535,
        description="The port of /metrics, /healthz and /readyz. 0 picks a free one.",
    )
    concurrency: int = Field(default=200, ge=1, description="Runs that execute at once.")
    lease_seconds: float = Field(
        default=15, ge=0.5, le=3600, description="How soon a dead worker's runs are taken over."
    )
    # Above the default time-out of a tool, so that a deploy makes no outcome unknown.
    grace_seconds: float = Field(
        default=65, ge=0, le=86400, description="How long calls may go on after SIGTERM."
    )
    version_grace_seconds: float = Field(
        default=defaults.VERSION_GRACE_SECONDS,
        ge=1,
        le=86400,
        description=(
            "When the last worker with an agent's version has stopped, how long that "
            "version's runs wait before they move to the default version."
        ),
    )
    max_stray_threads: int = Field(
        default=100,
        ge=0,
        description="/healthz fails when more than this many calls have timed out and still run.",
    )
    approver_keys: Path | None = Field(
        default=None, description="A folder of public keys. Decisions must then be signed."
    )
    retention_days: float | None = Field(
        default=None,
        gt=0,
        le=36500,
        description="Purge the content of runs that ended more than this many days ago. "
        "Off by default.",
    )
    tracing: Literal["off", "spans", "content"] = Field(
        default="off",
        description="Send OpenTelemetry spans to OTEL_EXPORTER_OTLP_ENDPOINT. content adds "
        "inputs, replies, and tools' arguments and results.",
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        default="info", description="The least severe level that is logged."
    )
    log_format: Literal["auto", "json", "text"] = Field(
        default="auto", description="auto is text on a terminal, and JSON otherwise."
    )
    log_tracebacks: bool = Field(
        default=False,
        description="Log each exception with its text and its whole traceback. The text may hold "
        "secrets and runs' content.",
    )


def read_settings(**flags: Any) -> Settings:
    """Return the settings. A flag that is not `None` overrides its environment variable."""
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return Settings(**given)
    except ValidationError as error:
        raise RunkeelError(f"a setting is wrong: {describe(error)}") from None
