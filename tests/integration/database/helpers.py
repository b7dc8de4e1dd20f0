"""A name that can be moved to another server, and a worker's readiness."""

import contextlib
from urllib.parse import urlsplit

import httpx2

from tests.support.network import HOST, Proxy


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
