"""What every part of the client builds on: its connections, its tenant, and sending commands."""

import asyncio
import uuid
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from typing import Any, Self, Unpack

from runkeel.client import waiting
from runkeel.client.connections import Connections
from runkeel.client.durable import DurableListeners
from runkeel.client.encoding import encode_command
from runkeel.client.listening import Events, Listening
from runkeel.client.live_listening import LiveListening
from runkeel.client.options import RunOptions, Signing
from runkeel.core.jsontext import Json, without_nulls
from runkeel.core.waits import DecisionCommand, wait_settled_by
from runkeel.core.wire.commands import Command
from runkeel.errors import RunkeelError
from runkeel.messages.reading import Rejected, read_command
from runkeel.messages.signatures import Signer
from runkeel.store import waits


class ClientBase:
    """The base of each part of `Client`. A part has the methods for one subject."""

    _signer: Signer | None = None

    def _attach(self, connections: Connections, tenant: str) -> None:
        self._connections = connections
        self._tenant = tenant
        self._listening = Listening(connections.broker)
        self._live_listening = LiveListening(connections.broker)
        self._durable_listeners = DurableListeners(connections.broker)
        self._open = False

    async def __aenter__(self) -> Self:
        await self._connections.open()
        self._open = True
        return self

    async def __aexit__(self, *_: object) -> None:
        self._open = False
        await self._listening.close()
        await self._live_listening.close()
        await self._durable_listeners.close()
        await self._connections.close()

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

    def _events(
        self, tenant: str | None, run_id: str | None
    ) -> AbstractAsyncContextManager[Events]:
        self._require_open()
        return self._listening.to(tenant, run_id)

    def _tenant_or_own(self, tenant: str | None) -> str:
        # An empty name, as from a missing header, must not stand for another tenant.
        return self._tenant if tenant is None else tenant

    def _require_open(self) -> None:
        if not self._open:
            raise RunkeelError("the client is not open: use `async with Client(...) as client`")

    def _with_defaults(self, fields: Mapping[str, Any]) -> Json:
        """Return a command's fields with no nulls, and with a tenant and a command id."""
        self._require_open()
        given = without_nulls(fields)
        return {"tenant": self._tenant, "command_id": new_id(), **given}

    async def _prepare(
        self, name: str, fields: Mapping[str, Any], arguments_hash: str | None
    ) -> tuple[bytes, Command]:
        """Return the bytes to publish, and the command that a worker will read in them."""
        given = self._with_defaults(fields)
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


def new_id() -> str:
    return str(uuid.uuid4())


def run_request(agent: str, input: Any, options: RunOptions) -> Json:
    """Return the fields of a `run` command, with a new run id if the caller gave none."""
    return {**options, "run_id": options.get("run_id") or new_id(), "agent": agent, "input": input}
