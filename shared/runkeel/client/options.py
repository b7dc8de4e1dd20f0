"""The keyword arguments that several of the client's methods share."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, TypedDict


class RunOptions(TypedDict, total=False):
    """The optional fields of a `run` command."""

    run_id: str | None
    tenant: str | None
    command_id: str | None
    agent_version: str | None
    session_id: str | None
    on_busy: Literal["queue", "interrupt", "reject"] | None
    private: bool | None
    attachments: Sequence[Mapping[str, str]] | None
    context: Mapping[str, Any] | None
    metadata: Mapping[str, Any] | None
    reply_to: str | None
    limits: Mapping[str, Any] | None
    dry_run: bool | None
    progress: bool | None
    stream: bool | None
    priority: int | None
    not_before: datetime | str | None
    deadline: datetime | str | None
    data_subject: str | None
    requested_by: str | None
    batch: str | None


class UploadOptions(TypedDict, total=False):
    """What may be said about an upload."""

    filename: str | None
    media_type: str | None
    requested_by: str | None
    data_subject: str | None
    tenant: str | None


class Sending(TypedDict, total=False):
    """With `wait`, a method returns when its command has taken effect, not when it is sent."""

    tenant: str | None
    wait: float | None


class Signing(Sending, total=False):
    """`arguments_hash` is that of the event being answered. By default it is looked up."""

    arguments_hash: str | None
