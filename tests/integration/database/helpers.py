"""A name that can be moved to another server, a database user, and a worker's readiness."""

import contextlib
from urllib.parse import urlsplit

import httpx2

from tests.support.network import HOST, Proxy
from tests.support.workers import eventually


class MovingName:
    """One address that leads to a server, as a DNS name or a load balancer does."""

    def __init__(self, url: str):
        self._route = Proxy(url).start()
        self._routes = [self._route]
        self._front = Proxy(self._route.url).start()
        self.url = self._front.url

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for proxy in (self._front, *self._routes):
            proxy.stop()

    def go_silent(self):
        """Pass nothing more to or from the present server, and close nothing."""
        self._route.freeze()

    def move_to(self, url: str):
        """Lead new connections to another server. Those that are open stay as they are."""
        self._route = Proxy(url).start()
        self._routes.append(self._route)
        self._front._target = (HOST, urlsplit(self._route.url).port)


async def readiness(port: int) -> str | None:
    """Return what a worker's `/readyz` says, once it is seen that `/healthz` still passes."""
    with contextlib.suppress(httpx2.ConnectError):
        async with httpx2.AsyncClient(base_url=f"http://{HOST}:{port}", verify=False) as http:
            assert (await http.get("/healthz", timeout=60)).status_code == 200
            answer = await http.get("/readyz", timeout=60)
            assert answer.status_code == (200 if answer.text == "ready\n" else 503)
            return answer.text.strip()
    return None


async def until_it_says(port: int, text: str):
    """Wait until a worker's `/readyz` gives exactly this text."""
    said = []

    async def says_it():
        said.append(await readiness(port))
        return said[-1] == text

    try:
        await eventually(says_it)
    except AssertionError as error:
        error.add_note(f"/readyz said {said[-1]!r}, not {text!r}")
        raise


class Role:
    """A PostgreSQL user whose rights a test can change, and the URL that logs in as it."""

    def __init__(self, postgres, name: str, url: str):
        self._postgres = postgres
        self.name = name
        self.url = url

    def alter(self, change: str):
        self._postgres.execute(f"ALTER ROLE {self.name} {change}")

    def connections(self, application: str) -> int:
        return int(self._postgres.execute(f"SELECT count(*) {self._sessions(application)}"))

    def disconnect(self, application: str = "%"):
        self._postgres.execute(
            f"SELECT pg_terminate_backend(pid, 60000) {self._sessions(application)}"
        )

    def _sessions(self, application: str) -> str:
        return (
            f"FROM pg_stat_activity WHERE usename = '{self.name}' "
            f"AND application_name LIKE '{application}'"
        )
