"""The async client."""

import asyncio
import os
import uuid
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, Self, TypedDict, TypeVar, Unpack, overload

from runkeel.client import waiting
from runkeel.client.connections import Connections
from runkeel.client.encoding import encode_command, typed_result
from runkeel.client.listening import Events, Listening
from runkeel.client.schedules import ScheduleMethods
from runkeel.core.jsontext import Json
from runkeel.core.waits import DecisionCommand, wait_settled_by
from runkeel.core.wire.commands import Command
from runkeel.errors import RunkeelError
from runkeel.messages.catalog import RunCommand
from runkeel.messages.events import RunFinished
from runkeel.messages.reading import Rejected, read_command
from runkeel.messages.signatures import Signer
from runkeel.store import files, runs, waits

Output = TypeVar("Output")


class RunOptions(TypedDict, total=False):
    """The optional fields of a `run` command."""

    run_id: str | None
    tenant: str | None
    command_id: str | None
    session_id: str | None
    on_busy: Literal["queue", "interrupt", "reject"] | None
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


class Sending(TypedDict, total=False):
    """With `wait`, a method returns when its command has taken effect, not when it is sent."""

    tenant: str | None
    wait: float | None


class Signing(Sending, total=False):
    """`arguments_hash` is that of the event being answered. By default it is looked up."""

    arguments_hash: str | None


class Client(ScheduleMethods):
    """Sends commands and awaits their events. Use it with `async with`.

    A command's method returns once it is sent. With `wait`, in seconds, it returns once the command
    has taken effect, and raises `Rejected` or `TimeoutError` otherwise.

    Args:
        broker_url: By default `RUNKEEL_BROKER_URL`. With none, the SQLite file carries messages.
        database_url: By default `RUNKEEL_DATABASE_URL`. Beside a broker it is optional, and serves
            files and the results that came before the wait or are too large for the broker.
        namespace: By default `RUNKEEL_NAMESPACE`.
        tenant: For each call that names none.
        signing_key: An approver's private key file. By default `RUNKEEL_SIGNING_KEY`.
    """

    _signer: Signer | None = None

    def __init__(
        self,
        broker_url: str | None = None,
        database_url: str | None = None,
        *,
        namespace: str | None = None,
        tenant: str = "default",
        signing_key: str | Path | None = None,
    ) -> None:
        self._attach(Connections.to(broker_url, database_url, namespace), tenant)
        if signing_key := signing_key or os.environ.get("RUNKEEL_SIGNING_KEY"):
            self._signer = Signer(signing_key)

    def _attach(self, connections: Connections, tenant: str) -> None:
        self._connections, self._tenant, self._listening = (
            connections,
            tenant,
            Listening(connections.broker),
        )
        self._open = False

    async def __aenter__(self) -> Self:
        await self._connections.open()
        self._open = True
        return self

    async def __aexit__(self, *_: object) -> None:
        self._open = False
        await self._listening.close()
        await self._connections.close()

    async def submit(self, agent: str, input: Any, **options: Unpack[RunOptions]) -> str:
        """Start a run, and return its id. Give `run_id`, so that a repeat starts nothing."""
        request = _request(agent, input, options)
        await self.send("run", request)
        return str(request["run_id"])

    @overload
    async def run(
        self,
        agent: str,
        input: Any,
        *,
        output: type[Output],
        timeout: float | None = None,
        on_event: waiting.OnEvent | None = None,
        **options: Unpack[RunOptions],
    ) -> RunFinished[Output]: ...

    @overload
    async def run(
        self,
        agent: str,
        input: Any,
        *,
        output: Any = None,
        timeout: float | None = None,
        on_event: waiting.OnEvent | None = None,
        **options: Unpack[RunOptions],
    ) -> RunFinished[Any]: ...

    async def run(
        self,
        agent: str,
        input: Any,
        *,
        output: Any = None,
        timeout: float | None = None,
        on_event: waiting.OnEvent | None = None,
        **options: Unpack[RunOptions],
    ) -> RunFinished[Any]:
        """Start a run and await its end. A time-out ends the wait, not the run."""
        raw, command = await self._prepare("run", _request(agent, input, options), None)
        assert isinstance(command, RunCommand)
        tenant, run_id = command.tenant, command.run_id
        async with asyncio.timeout(timeout), self._events(tenant, run_id) as events:
            await self._connections.broker.send(command.name, raw)
            data = await waiting.result(
                self._connections, events, tenant, run_id, on_event, command
            )
        return typed_result(data, output)

    async def result(
        self,
        run_id: str,
        *,
        output: Any = None,
        timeout: float | None = None,
        on_event: waiting.OnEvent | None = None,
        tenant: str | None = None,
    ) -> RunFinished[Any]:
        """Await a run's end. With no database, an end that came earlier is not seen."""
        tenant = self._or_own(tenant)
        async with asyncio.timeout(timeout), self._events(tenant, run_id) as events:
            data = (
                await waiting.stored_result(self._connections, tenant, run_id)
                if self._connections.db
                else None
            )
            data = data or await waiting.result(self._connections, events, tenant, run_id, on_event)
        return typed_result(data, output)

    def events(
        self, run_id: str | None = None, *, tenant: str | None = None
    ) -> AbstractAsyncContextManager[Events]:
        """The events from now on, of one run or of the tenant. The tenant `*` means all."""
        return self._events(None if tenant == "*" else self._or_own(tenant), run_id)

    async def approve(
        self,
        run_id: str,
        approval_id: str,
        *,
        by: str,
        arguments: Mapping[str, Any] | None = None,
        comment: str | None = None,
        **how: Unpack[Signing],
    ) -> None:
        """Let a gated call run, with `arguments` in place of its own if they are given."""
        fields = {"run_id": run_id, "approval_id": approval_id, "by": by, "comment": comment}
        await self.send("decide", {**fields, "verdict": "approve", "arguments": arguments}, **how)

    async def reject(
        self,
        run_id: str,
        approval_id: str,
        *,
        by: str,
        comment: str | None = None,
        **how: Unpack[Signing],
    ) -> None:
        """Refuse a gated call. The model is told, with the comment, and the run goes on."""
        fields = {"run_id": run_id, "approval_id": approval_id, "by": by, "comment": comment}
        await self.send("decide", {**fields, "verdict": "reject"}, **how)

    async def answer(
        self,
        run_id: str,
        question_id: str,
        answer: Any,
        *,
        by: str | None = None,
        **how: Unpack[Sending],
    ) -> None:
        """Answer an agent's question."""
        fields = {"run_id": run_id, "question_id": question_id, "answer": answer, "by": by}
        await self.send("answer", fields, **how)

    async def resolve(
        self,
        run_id: str,
        call_id: str,
        outcome: Literal["done", "retry", "failed"],
        *,
        by: str,
        result: Any = None,
        **how: Unpack[Signing],
    ) -> None:
        """Say what became of a call whose outcome is unknown."""
        fields = {"run_id": run_id, "call_id": call_id, "outcome": outcome, "by": by}
        await self.send("resolve", {**fields, "result": result}, **how)

    async def complete(
        self,
        idempotency_key: str,
        result: Any = None,
        *,
        error: str | None = None,
        by: str | None = None,
        **how: Unpack[Sending],
    ) -> None:
        """Give a deferred call its `result`, or an `error` if nothing happened."""
        fields = {"idempotency_key": idempotency_key, "result": result, "error": error, "by": by}
        await self.send("complete", fields, **how)

    async def cancel(
        self, run_id: str, *, reason: str | None = None, **how: Unpack[Sending]
    ) -> None:
        """End a run, its children and its open approvals."""
        await self.send("cancel", {"run_id": run_id, "reason": reason}, **how)

    async def retry(
        self,
        run_id: str,
        new_run_id: str | None = None,
        *,
        limits: Mapping[str, Any] | None = None,
        by: str | None = None,
        **how: Unpack[Sending],
    ) -> str:
        """Continue a failed run under a new id, and return that id."""
        new_run_id = new_run_id or _new_id()
        fields = {"run_id": run_id, "new_run_id": new_run_id, "limits": limits, "by": by}
        await self.send("retry", fields, **how)
        return new_run_id

    async def erase(
        self,
        *,
        run_id: str | None = None,
        session_id: str | None = None,
        data_subject: str | None = None,
        by: str | None = None,
        **how: Unpack[Sending],
    ) -> dict[str, int] | None:
        """Remove stored content. With `wait`, returns the counts of what was erased."""
        fields = {"run_id": run_id, "session_id": session_id, "data_subject": data_subject}
        counts: dict[str, int] | None
        counts = (await self.send("erase", {**fields, "by": by}, **how)).get("counts")
        return counts

    async def credit(
        self,
        *,
        since: datetime | str,
        until: datetime | str | None = None,
        by: str,
        model: str | None = None,
        max_usd: str | None = None,
        reason: str | None = None,
        **how: Unpack[Sending],
    ) -> str | None:
        """Give back spend that was only estimated, by default up to now.

        With `wait`, returns the dollars that were credited, as a decimal string.
        """
        calls = {"since": since, "until": until or datetime.now(UTC), "model": model}
        fields = {**calls, "max_usd": max_usd, "reason": reason, "by": by}
        amount_usd: str | None = (await self.send("credit", fields, **how)).get("amount_usd")
        return amount_usd

    async def send(self, command: str, fields: Mapping[str, Any], **how: Unpack[Signing]) -> Json:
        """Send any command. With `wait`, returns the `data` of the event that answered, if any.

        Raises `Rejected` if it is invalid, and with `wait` also if a worker refuses it.
        """
        if fields.get("tenant") is None:
            fields = {**fields, "tenant": how.get("tenant")}
        raw, validated = await self._prepare(command, fields, how.get("arguments_hash"))
        wait = how.get("wait")
        if wait is None:
            await self._connections.broker.send(command, raw)
            return {}
        async with self._events(validated.tenant, validated.answered_under) as events:
            await self._connections.broker.send(command, raw)
            async with asyncio.timeout(wait):
                return await waiting.effect(self._connections, events, validated)

    async def files(self, run_id: str, *, tenant: str | None = None) -> dict[str, int]:
        """The paths in a run's workspace, with their sizes in bytes."""
        row = await self._row_of(run_id, tenant)
        async with self._connections.read("a run's workspace") as connection:
            return await files.listing(connection, row)

    async def file(self, run_id: str, path: str, *, tenant: str | None = None) -> bytes:
        """One file of a run's workspace."""
        row = await self._row_of(run_id, tenant)
        async with self._connections.read("a run's workspace") as connection:
            if (content := await files.read(connection, row, path)) is None:
                raise RunkeelError(f"the run {run_id!r} has no file {path!r}")
            return content

    async def _row_of(self, run_id: str, tenant: str | None) -> int:
        async with self._connections.read("a run's workspace") as connection:
            if (run := await runs.find(connection, self._or_own(tenant), run_id)) is None:
                raise RunkeelError(f"there is no run {run_id!r}")
            return run.id

    def _events(
        self, tenant: str | None, run_id: str | None
    ) -> AbstractAsyncContextManager[Events]:
        self._require_open()
        return self._listening.to(tenant, run_id)

    def _or_own(self, tenant: str | None) -> str:
        # An empty name, as from a missing header, must not stand for another tenant.
        return self._tenant if tenant is None else tenant

    def _require_open(self) -> None:
        if not self._open:
            raise RunkeelError("the client is not open: use `async with Client(...) as client`")

    async def _prepare(
        self, name: str, fields: Mapping[str, Any], arguments_hash: str | None
    ) -> tuple[bytes, Command]:
        """Return the bytes to publish, and the command that a worker will read in them."""
        self._require_open()
        given = {field: value for field, value in fields.items() if value is not None}
        given = {"tenant": self._tenant, "command_id": _new_id(), **given}
        raw = encode_command(given)
        command = read_command(name, raw).command
        if self._signer and command.can_be_signed() and "signature" not in given:
            if isinstance(command, DecisionCommand) and command.must_be_signed:
                arguments_hash = arguments_hash or await self._look_up_arguments_hash(command)
            namespace = self._connections.namespace
            signature = self._signer.sign(namespace, name, command.as_json(), arguments_hash)
            raw = encode_command(given | {"signature": signature})
        return raw, command

    async def _look_up_arguments_hash(self, command: DecisionCommand) -> str | None:
        wait_id = command.decision.wait_id
        async with self._connections.read("signing with no arguments_hash") as connection:
            wait = await waits.find(connection, command.tenant, wait_id)
        if wait is None:
            problem = f"{wait_settled_by(command.name).id_field}: the run has no {wait_id!r}"
            raise Rejected("invalid_command", problem)
        return wait.arguments_hash


def _new_id() -> str:
    return str(uuid.uuid4())


def _request(agent: str, input: Any, options: RunOptions) -> Json:
    return {**options, "run_id": options.get("run_id") or _new_id(), "agent": agent, "input": input}
