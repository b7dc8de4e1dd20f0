"""Opening a connection to the right server among those that a URL names."""

import asyncio
import time
from datetime import datetime
from typing import Any, NamedTuple

from runkeel.errors import RunkeelError
from runkeel.store.dialects.base import ConnectorOptions
from runkeel.store.dialects.errors import cause_of, sqlstate_of
from runkeel.store.dialects.postgres_tls import CHANNEL_BINDING_NOTICE
from runkeel.store.dialects.postgres_url import Host, PostgresUrl
from runkeel.store.dialects.troubles import CannotConnect, Trouble, most_telling, trouble_of

_CACHED_STATEMENTS = 100
_KEEP_CERTIFICATES_SECONDS = 30

# The SQLSTATEs of a refused login that mean something else later on.
_REFUSALS = {
    "22023": Trouble.BAD_OPTION,  # A setting's value is wrong.
    "42501": Trouble.LOGIN_REFUSED,  # The user may not connect to this database.
    "42601": Trouble.BAD_OPTION,  # `options` does not parse.
    "42704": Trouble.BAD_OPTION,  # There is no such setting.
    "55000": Trouble.LOGIN_REFUSED,  # The database has been closed to connections.
    "55P02": Trouble.BAD_OPTION,  # A client may not change it.
}

_ABOUT_SERVER = """
SELECT pg_postmaster_start_time() AS started, pg_is_in_recovery() AS is_standby,
    current_setting('transaction_read_only') = 'on' AS is_read_only
"""


class Server(NamedTuple):
    """What a connection leads to. A name that has moved leads to a server with another start."""

    host: Host
    started: datetime
    is_wanted: bool  # False for one that only serves for want of a better, such as a standby.


class Opened(NamedTuple):
    """A new asyncpg connection, and its server."""

    connection: Any
    server: Server


class HostList:
    """The hosts of a URL, which are tried in turn until one is the server that is wanted.

    That is the one which takes writes, unless `target_session_attrs` says otherwise. Where there is
    none, a process that mostly reads makes do with a read-only server, and a worker does not.
    """

    def __init__(self, url: PostgresUrl, options: ConnectorOptions) -> None:
        if options.needs_primary and url.target not in ("any", "read-write", "primary"):
            raise RunkeelError(f"a worker writes: take out target_session_attrs={url.target}")
        self._url = url
        self._target = "read-write" if options.needs_primary else url.target
        self._statement_seconds = options.statement_seconds
        name = f"{url.server_settings['application_name']} {options.purpose}".rstrip()
        self._server_settings = {**url.server_settings, "application_name": name}
        self._hosts = list(url.hosts)  # The last that served is first, and a silent one is last.
        self._tls: dict[str, Any] = {}
        self._tls_read_at = float("-inf")
        self.behind_pooler = url.names_pooler
        self.passed_over = ""  # What was wrong with each host, when it last had to make do.

    async def open(self) -> Opened:
        """Return a connection, or raise `CannotConnect` with what is wrong with each host."""
        failures: dict[Host, CannotConnect] = {}
        unwanted: list[Opened] = []
        try:
            for host in self._hosts.copy():
                try:
                    opened = await self._open_at(host)
                except Exception as error:
                    failures[host] = self._failure(error)
                    if isinstance(error, TimeoutError):
                        self._move(host, to=len(self._hosts))
                    continue
                if opened.server.is_wanted:
                    self._move(host, to=0)
                    return opened
                unwanted.append(opened)
                failures[host] = self._not_wanted()
            if unwanted and self._target in ("any", "prefer-standby"):
                self.passed_over = str(_together(failures))
                return unwanted.pop(0)
        finally:
            for opened in unwanted:
                opened.connection.terminate()
        raise _together(failures)

    async def ask_server(self, connection: Any, host: Host) -> Server:
        """Return what a connection leads to now. A server can turn read-only under it."""
        about = await connection.fetchrow(_ABOUT_SERVER)
        is_wanted = {
            "any": not about["is_read_only"],
            "read-write": not about["is_read_only"],
            "read-only": about["is_read_only"],
            "primary": not about["is_standby"],
            "standby": about["is_standby"],
            "prefer-standby": about["is_standby"],
        }
        return Server(host, about["started"], is_wanted[self._target])

    async def _open_at(self, host: Host) -> Opened:
        """Open a connection, and open it again with no statement cache if it meets a pooler."""
        tls = self._tls_arguments()
        async with asyncio.timeout(self._url.connect_seconds):
            # A pooler may give each statement to another server connection. With no cache,
            # statements have no name, and each is sent again with its values.
            cached_statements = 0 if self.behind_pooler else _CACHED_STATEMENTS
            connection = await self._log_in(host, tls, cached_statements)
            try:
                if cached_statements and not await _is_direct(connection):
                    self.behind_pooler = True
                    connection.terminate()
                    connection = await self._log_in(host, tls, cached_statements=0)
                return Opened(connection, await self.ask_server(connection, host))
            except BaseException:
                connection.terminate()
                raise

    async def _log_in(self, host: Host, tls: dict[str, Any], cached_statements: int) -> Any:
        import asyncpg

        return await asyncpg.connect(
            host=host.name or None,
            port=host.port,
            database=self._url.database,
            server_settings=self._server_settings,
            target_session_attrs="any",  # Its own check cannot see through a pooler.
            timeout=None,
            command_timeout=self._statement_seconds,
            statement_cache_size=cached_statements,
            **self._url.login,
            **tls,
        )

    def _tls_arguments(self) -> dict[str, Any]:
        """Read the certificates again now and then. They get renewed, but are slow to load."""
        if time.monotonic() - self._tls_read_at > _KEEP_CERTIFICATES_SECONDS:
            self._tls = self._url.tls.driver_arguments()
            self._tls_read_at = time.monotonic()
        return self._tls

    def _move(self, host: Host, to: int) -> None:
        self._hosts.remove(host)
        self._hosts.insert(to, host)

    def _failure(self, error: Exception) -> CannotConnect:
        """Return why a host gave no connection, with advice where the cause does not imply it."""
        trouble = _REFUSALS.get(sqlstate_of(error)) or trouble_of(error)
        detail = cause_of(error)
        if trouble is Trouble.SILENT:
            detail = f"no connection within {self._url.connect_seconds:g} s"
        elif trouble is Trouble.BAD_OPTION:
            detail += ": take it out of the URL"
        elif trouble is Trouble.TLS:
            if "CERTIFICATE_VERIFY_FAILED" in detail:
                detail += "; sslrootcert=FILE names the server's certificate authority"
            if self._url.tls.replaces_channel_binding:
                detail += f"; {CHANNEL_BINDING_NOTICE}"
        return CannotConnect(trouble, detail)

    def _not_wanted(self) -> CannotConnect:
        if self._target in ("any", "read-write", "primary"):
            return CannotConnect(Trouble.READ_ONLY, "it takes no writes")
        return CannotConnect(Trouble.WRONG_KIND, f"it is not {self._target}")


def _together(failures: dict[Host, CannotConnect]) -> CannotConnect:
    """Return one error for all the hosts."""
    if len(failures) == 1:
        [only] = failures.values()
        return only
    troubles = [failure.trouble for failure in failures.values()]
    details = "; ".join(f"{host}: {failure}" for host, failure in failures.items())
    return CannotConnect(most_telling(troubles), details)


async def _is_direct(connection: Any) -> bool:
    """Return whether a new asyncpg connection leads straight to the server.

    A pooler greets its clients with a process id of its own making.
    """
    same_process = f"SELECT WHERE pg_backend_pid() = {connection.get_server_pid():d}"
    reply: str = await connection.execute(same_process)
    return reply == "SELECT 1"
