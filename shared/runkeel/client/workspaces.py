"""The client's methods that read a run's workspace."""

from runkeel.client.base import ClientBase
from runkeel.errors import RunkeelError
from runkeel.store import files, runs


class WorkspaceMethods(ClientBase):
    """The part of `Client` that reads the files which a run wrote."""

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
            if (run := await runs.find(connection, self._tenant_or_own(tenant), run_id)) is None:
                raise RunkeelError(f"there is no run {run_id!r}")
            return run.id
