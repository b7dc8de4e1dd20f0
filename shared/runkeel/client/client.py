"""The async client."""

import asyncio
import os
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar, Unpack, overload

from runkeel.client import waiting
from runkeel.client.base import new_id, run_request
from runkeel.client.connections import Connections
from runkeel.client.decisions import DecisionMethods
from runkeel.client.encoding import typed_result
from runkeel.client.events import EventMethods
from runkeel.client.options import RunOptions, Sending
from runkeel.client.pauses import PauseMethods
from runkeel.client.reading import ReadingMethods
from runkeel.client.schedules import ScheduleMethods
from runkeel.client.streaming import StreamingMethods
from runkeel.client.uploads import UploadMethods
from runkeel.client.workspaces import WorkspaceMethods
from runkeel.messages.catalog import RunCommand
from runkeel.messages.events import RunFinished
from runkeel.messages.signatures import Signer

Output = TypeVar("Output")


class Client(
    DecisionMethods,
    EventMethods,
    PauseMethods,
    ReadingMethods,
    ScheduleMethods,
    StreamingMethods,
    UploadMethods,
    WorkspaceMethods,
):
    """Sends commands and awaits their events. Use it with `async with`.

    A command's method returns once it is sent. With `wait`, in seconds, it returns once the command
    has taken effect, and raises `Rejected` or `TimeoutError` otherwise.

    Args:
        broker_url: By default `RUNKEEL_BROKER_URL`. With none, the SQLite file carries messages.
        database_url: By default `RUNKEEL_DATABASE_URL`. With a broker it is optional. It is needed
            to read files, and results that came before the client listened or are too large for the
            broker.
        namespace: By default `RUNKEEL_NAMESPACE`.
        tenant: For each call that names none.
        signing_key: An approver's private key file. By default `RUNKEEL_SIGNING_KEY`.
    """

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

    async def submit(self, agent: str, input: Any, **options: Unpack[RunOptions]) -> str:
        """Start a run, and return its id. Give `run_id`, so that a repeat starts nothing."""
        request = run_request(agent, input, options)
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
        raw, command = await self._prepare("run", run_request(agent, input, options), None)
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
        tenant = self._tenant_or_own(tenant)
        async with asyncio.timeout(timeout), self._events(tenant, run_id) as events:
            data = (
                await waiting.stored_result(self._connections, tenant, run_id)
                if self._connections.db
                else None
            )
            data = data or await waiting.result(self._connections, events, tenant, run_id, on_event)
        return typed_result(data, output)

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
        new_run_id = new_run_id or new_id()
        fields = {"run_id": run_id, "new_run_id": new_run_id, "limits": limits, "by": by}
        await self.send("retry", fields, **how)
        return new_run_id

    async def what_if(
        self,
        run_id: str,
        new_run_id: str | None = None,
        *,
        step: int = 1,
        agent_version: str | None = None,
        limits: Mapping[str, Any] | None = None,
        by: str | None = None,
        **how: Unpack[Sending],
    ) -> str:
        """Continue a copy of a stored run from one of its steps, as a dry run. Return its id."""
        new_run_id = new_run_id or new_id()
        ids = {"run_id": run_id, "new_run_id": new_run_id, "by": by}
        fields = {**ids, "step": step, "agent_version": agent_version, "limits": limits}
        await self.send("what_if", fields, **how)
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
