"""A mail service on loopback that delivers nothing and counts everything, and its client."""

import asyncio
from collections import Counter
from contextlib import asynccontextmanager

from aiohttp import ClientSession, web

from tests.support.network import HOST, free_port

SENT = "The mail was sent."


class Sink:
    """Counts a mail as it arrives, but sends no receipt until `may_answer` is set.

    That holds each tool in the moment that matters: its effect has happened, and it does not know.
    """

    def __init__(self, url: str) -> None:
        self.url = url
        self.mails: Counter[str] = Counter()  # By recipient.
        self.may_answer = asyncio.Event()

    async def accept(self, request: web.Request) -> web.Response:
        self.mails[request.match_info["to"]] += 1
        await self.may_answer.wait()
        return web.Response(text=SENT)

    async def count(self, request: web.Request) -> web.Response:
        return web.json_response(self.mails[request.match_info["to"]])


@asynccontextmanager
async def open_sink():
    port = free_port()
    sink, app = Sink(f"http://{HOST}:{port}"), web.Application()
    app.add_routes([web.post("/mails/{to}", sink.accept), web.get("/mails/{to}", sink.count)])
    runner = web.AppRunner(app)
    await runner.setup()
    try:
        await web.TCPSite(runner, HOST, port).start()
        yield sink
    finally:
        sink.may_answer.set()
        await runner.cleanup()


async def send(sink_url: str, to: str) -> str:
    async with (
        ClientSession(raise_for_status=True) as session,
        session.post(f"{sink_url}/mails/{to}") as response,
    ):
        return await response.text()


async def was_sent(sink_url: str, to: str) -> bool:
    async with (
        ClientSession(raise_for_status=True) as session,
        session.get(f"{sink_url}/mails/{to}") as response,
    ):
        return await response.json() > 0
