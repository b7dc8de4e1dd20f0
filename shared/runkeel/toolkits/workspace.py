"""Tools with which a model writes and reads files that belong to its run."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Annotated, Unpack

from pydantic import AfterValidator, Field

from runkeel.definitions.context import ToolContext, ToolError
from runkeel.definitions.tool import Options, Tool, tool
from runkeel.field_checks import whole_number
from runkeel.store import files
from runkeel.toolkits.declarations import refuse_effect

_NAME = re.compile(r"\w([\w .()+-]*[\w)])?")
_MARK_CHARS = 80  # Room in a result for the note that says where to read on.


def _check_portable(path: str) -> str:
    """Refuse a path that could do harm on any system, since callers save these files to disk."""
    if len(path.encode()) > 200 or not all(_NAME.fullmatch(name) for name in path.split("/")):
        raise ValueError(
            "use a relative path such as notes/report.md, of at most 200 bytes, whose names start "
            "with a letter or digit and hold only those, spaces and ._-+()"
        )
    return path


Path = Annotated[str, AfterValidator(_check_portable)]


class Workspace:
    """Gives an agent `write_file`, `read_file` and `list_files`, over files in the database.

    Args:
        max_file_bytes: The size limit of one file.
        max_total_bytes: The size limit of all of a run's files.
        max_files: How many files a run may have.
        options: As for `@tool`, for `write_file`. `timeout` and `max_result_chars` apply to all.
    """

    def __init__(
        self,
        *,
        max_file_bytes: int = 1024 * 1024,
        max_total_bytes: int = 8 * 1024 * 1024,
        max_files: int = 100,
        **options: Unpack[Options],
    ) -> None:
        whole_number().check("Workspace: max_file_bytes", max_file_bytes)
        whole_number().check("Workspace: max_total_bytes", max_total_bytes)
        whole_number().check("Workspace: max_files", max_files)
        self._max_file_bytes = max_file_bytes
        self._max_total_bytes = max_total_bytes
        self._max_files = max_files
        refuse_effect("Workspace", options)
        # In one transaction with the journal, so a worker that lost its lease writes nothing.
        write = replace(tool(self.write_file, **options), effect="transactional")
        limit = write.max_result_chars
        self._page_chars = max(limit - _MARK_CHARS, 1)
        reader = tool(effect="read", timeout=write.timeout, max_result_chars=limit)
        self._tools = [write, reader(self.read_file), reader(self.list_files)]

    @asynccontextmanager
    async def open(self) -> AsyncIterator[list[Tool]]:
        yield self._tools

    async def write_file(
        self, ctx: ToolContext, path: Path, content: str, append: bool = False
    ) -> str:
        """Write a text file in this run's workspace, where the caller can fetch it.

        Args:
            path: A relative path, such as report.md.
            append: Add to the end of the file, rather than replace it.
        """
        data = content.encode()
        if append:
            data = (await files.read(ctx.connection, ctx._row, path) or b"") + data
        self._check_room(await files.listing(ctx.connection, ctx._row), path, len(data))
        await files.write(ctx.connection, ctx._row, path, data)
        return f"{path} now has {len(data)} bytes."

    async def read_file(
        self, ctx: ToolContext, path: Path, offset: Annotated[int, Field(ge=0)] = 0
    ) -> str:
        """Read a file of this run's workspace.

        Args:
            offset: How many characters to skip.
        """
        async with ctx.engine.connect() as connection:
            data = await files.read(connection, ctx._row, path)
        if data is None:
            raise ToolError(f"there is no file {path}")
        text = data.decode()
        end = offset + self._page_chars
        page = text[offset:end]
        if end < len(text):
            page += f"\n[There are {len(text)} characters. Read on with offset={end}.]"
        return page

    async def list_files(self, ctx: ToolContext) -> dict[str, int]:
        """List the files of this run's workspace, with their sizes in bytes."""
        async with ctx.engine.connect() as connection:
            return await files.listing(connection, ctx._row)

    def _check_room(self, sizes: dict[str, int], path: str, size: int) -> None:
        """Raise `ToolError` unless a file of this size can join the files in `sizes`."""
        others = sizes.keys() - {path}
        for other in others:
            if _clash_on_disk(path, other):
                raise ToolError(f"{path} and the file {other} could not both be saved to a disk")
        total_bytes = size + sum(sizes[other] for other in others)
        _check_limit("bytes in the file", size, self._max_file_bytes)
        _check_limit("bytes in all", total_bytes, self._max_total_bytes)
        _check_limit("files", len(others) + 1, self._max_files)


def _clash_on_disk(path: str, other: str) -> bool:
    """Return whether two paths differ only in case, or one is a folder of the other."""
    shorter, longer = sorted((f"{path.casefold()}/", f"{other.casefold()}/"), key=len)
    return longer.startswith(shorter)


def _check_limit(what: str, amount: int, limit: int) -> None:
    if amount > limit:
        raise ToolError(f"there would be {amount} {what}, over the limit of {limit}")
