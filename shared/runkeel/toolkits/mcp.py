"""The tools of an MCP server."""

import hashlib
import re
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from os import PathLike, fspath

from runkeel.definitions.tool import Options, Tool
from runkeel.errors import DefinitionError
from runkeel.logs import log
from runkeel.masking import SecretMask
from runkeel.toolkits.declarations import (
    check_remote_options,
    check_url,
    header_values,
    public_headers,
    require_extra,
    text_values,
)

_MAX_NAME_CHARS = 64
_HASH_CHARS = 8


class MCP:
    """Gives an agent chosen tools of an MCP server. It needs the `mcp` extra.

    Args:
        server: A URL, for streamable HTTP, or a command as a list, for stdio.
        tools: The only tools that the agent gets: their names, or a dict from each name to its
            options as for `@tool`. A tool is `write` unless its options say otherwise.
        prefix: Goes before each name, to tell the tools of two servers apart.
        env: For a command, which otherwise gets little more than `PATH` and `HOME`.
        headers: For a URL.
        secrets: Credentials: headers for a URL, variables for a command. Their values are masked
            in results.
    """

    def __init__(
        self,
        server: str | Sequence[str | PathLike[str]],
        *,
        tools: Sequence[str] | Mapping[str, Options],
        prefix: str = "",
        env: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        secrets: Mapping[str, str] | None = None,
    ) -> None:
        require_extra("MCP", "mcp", "mcp")
        if isinstance(tools, Iterable) and not isinstance(tools, str | Mapping):
            tools = {name: {} for name in tools}
        if not isinstance(tools, Mapping) or not tools:
            raise DefinitionError("MCP: tools must list the names of the tools to allow")
        self._tools: Mapping[str, Options] = tools
        self._allowed_tools()
        self._prefix = prefix
        self._address: str | list[str]
        if isinstance(server, str):
            check_url("MCP: server, unless it is a command as a list,", server)
            self._address = server
            secrets = header_values("MCP: secrets", secrets or {})
            self._headers_or_env = public_headers("MCP", headers or {}) | secrets
            misplaced = env
        elif isinstance(server, Sequence) and server:
            self._address = [fspath(part) for part in server]
            secrets = text_values("MCP: secrets", secrets or {})
            self._headers_or_env = text_values("MCP: env", env or {}) | secrets
            misplaced = headers
        else:
            raise DefinitionError("MCP: server must be a URL, or a command as a list")
        if misplaced:
            raise DefinitionError("MCP: env is for a command, and headers are for a URL")
        self._mask = SecretMask(secrets.values())

    @asynccontextmanager
    async def open(self) -> AsyncIterator[list[Tool]]:
        """Start or reach the server, and yield the allowed tools in the order given.

        One that the server lists but that cannot be called is logged and left out.
        """
        # These import the `mcp` extra, which may not be installed.
        from runkeel.toolkits.mcp_calls import as_tool
        from runkeel.toolkits.mcp_schemas import UnusableTool
        from runkeel.toolkits.mcp_server import MCPServer

        allowed = self._allowed_tools()
        server = MCPServer(self._address, self._headers_or_env, self._mask)
        try:
            await server.start()
            offered = server.tools
            if missing := [name for name in allowed if name not in offered]:
                listed = ", ".join(offered)[:2000]
                raise DefinitionError(f"{server.name} has no tool {missing[0]!r}. It has: {listed}")
            tools = []
            for name, shown in names_for_model(list(allowed), self._prefix).items():
                try:
                    tools.append(as_tool(server, offered[name], shown, allowed[name]))
                except UnusableTool as why:
                    log.error(
                        "an MCP tool is left out", server=server.name, tool=name, cause=str(why)
                    )
            yield tools
        finally:
            await server.close()

    def _allowed_tools(self) -> dict[str, Options]:
        """Return a checked copy of `tools`, which its author may fill until the worker starts."""
        for name, options in self._tools.items():
            check_remote_options(f"MCP tool {name!r}", options)
        return {name: Options(**options) for name, options in self._tools.items()}


def names_for_model(names: Sequence[str], prefix: str) -> dict[str, str]:
    """Return a name that models take for each of a server's, which may be longer or odder.

    A hash of the real name ends one that is cut, or that its letters alone do not tell apart.
    """
    plain = {name: prefix + re.sub(r"[^A-Za-z0-9_-]", "_", name) for name in names}
    shown = dict(plain)
    for name, spelt in plain.items():
        is_ambiguous = spelt != prefix + name and list(plain.values()).count(spelt) > 1
        if is_ambiguous or not name.isascii() or not 0 < len(spelt) <= _MAX_NAME_CHARS:
            mark = hashlib.sha256((prefix + name).encode()).hexdigest()[:_HASH_CHARS]
            shown[name] = f"{spelt[: _MAX_NAME_CHARS - _HASH_CHARS - 1]}_{mark}"
    return shown
