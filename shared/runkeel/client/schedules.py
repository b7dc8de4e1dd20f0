"""The client's methods for schedules."""

from runkeel.client.base import ClientBase, new_id
from runkeel.store import schedule_listings
from runkeel.store.schedule_listings import ScheduleSummary


class ScheduleMethods(ClientBase):
    """The part of `Client` that lists, pauses, resumes and triggers schedules."""

    async def schedules(self, *, tenant: str | None = None) -> list[ScheduleSummary]:
        """The tenant's schedules, each with its next tick. The tenant `*` means all."""
        tenants = None if tenant == "*" else [self._tenant_or_own(tenant)]
        async with self._connections.read("listing schedules") as connection:
            return await schedule_listings.summaries(connection, tenants)

    async def pause_schedule(
        self,
        name: str,
        *,
        by: str | None = None,
        reason: str | None = None,
        tenant: str | None = None,
        wait: float | None = None,
    ) -> None:
        """Stop a schedule's ticks until it is resumed. A run that is open goes on."""
        fields = {"schedule": name, "action": "pause", "by": by, "reason": reason}
        await self.send("schedule", fields, tenant=tenant, wait=wait)

    async def resume_schedule(
        self,
        name: str,
        *,
        by: str | None = None,
        reason: str | None = None,
        tenant: str | None = None,
        wait: float | None = None,
    ) -> None:
        """Let a schedule go on from its next tick. Ticks during the pause are skipped."""
        fields = {"schedule": name, "action": "resume", "by": by, "reason": reason}
        await self.send("schedule", fields, tenant=tenant, wait=wait)

    async def trigger_schedule(
        self,
        name: str,
        run_id: str | None = None,
        *,
        by: str | None = None,
        reason: str | None = None,
        tenant: str | None = None,
        wait: float | None = None,
    ) -> str:
        """Start a run of a schedule now, and return its id.

        Give `run_id`, so that a repeat starts nothing.
        """
        run_id = run_id or new_id()
        fields = {"schedule": name, "action": "trigger", "by": by, "reason": reason}
        await self.send("schedule", fields | {"run_id": run_id}, tenant=tenant, wait=wait)
        return run_id
