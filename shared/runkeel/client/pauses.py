"""The client's methods that pause and resume agents, tools and tenants."""

import secrets
from typing import Unpack

from runkeel.client.base import ClientBase
from runkeel.client.options import Sending
from runkeel.client.queries import PauseQuery, checked
from runkeel.core.jsontext import Json
from runkeel.core.pauses import ALL_TENANTS, Target
from runkeel.reports.readings import PauseDetails
from runkeel.store import pause_listings


def new_pause_id() -> str:
    """Return an id that is short enough to type."""
    return secrets.token_hex(6)


def scope_fields(tenant: str | None) -> Json:
    """Return the fields of a command on a pause of this tenant, or with `*` of all."""
    return {"all_tenants": True} if tenant == ALL_TENANTS else {"tenant": tenant}


def target_fields(target: Target) -> Json:
    """Return the fields of a `pause` command that say what it covers."""
    named = {"agent": target.agent, "agent_version": target.agent_version, "tool": target.tool}
    return scope_fields(target.tenant) | named


class PauseMethods(ClientBase):
    """The part of `Client` that begins, ends and lists pauses. The tenant `*` means all."""

    async def pause(
        self,
        *,
        agent: str | None = None,
        agent_version: str | None = None,
        tool: str | None = None,
        by: str,
        reason: str | None = None,
        pause_id: str | None = None,
        **how: Unpack[Sending],
    ) -> str:
        """Pause an agent, a tool or, with neither, the whole tenant. Return the pause's id.

        With `wait`, it returns once no worker can start a call that the pause covers.
        """
        pause_id = pause_id or new_pause_id()
        target = Target(self._tenant_or_own(how.get("tenant")), agent, agent_version, tool)
        fields = {"pause_id": pause_id, "by": by, "reason": reason}
        await self.send("pause", fields | target_fields(target), wait=how.get("wait"))
        return pause_id

    async def resume(
        self, pause_id: str, *, by: str, reason: str | None = None, **how: Unpack[Sending]
    ) -> None:
        """End a pause. Give the `tenant` that it was made with."""
        fields = {"pause_id": pause_id, "by": by, "reason": reason}
        await self.send("resume", fields | scope_fields(how.get("tenant")), wait=how.get("wait"))

    async def pauses(
        self, *, resumed: bool = False, limit: int = 50, tenant: str | None = None
    ) -> list[PauseDetails]:
        """The pauses in force for the tenant, those over all tenants included, newest first.

        Args:
            resumed: List those that have ended instead.
            limit: The most of those to give, from 1 to 500.
        """
        tenants = None if tenant == ALL_TENANTS else [self._tenant_or_own(tenant)]
        checked(PauseQuery, {"tenants": tenants, "limit": limit})
        async with self._connections.read("listing pauses") as connection:
            if resumed:
                listed = await pause_listings.history(connection, tenants, limit)
            else:
                listed = await pause_listings.in_force(connection, tenants)
        return [PauseDetails.model_validate(pause) for pause in listed]
