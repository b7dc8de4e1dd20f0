"""HTTP tools, against a server on loopback."""

import asyncio
import json
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field, SecretStr

from runkeel import ToolError
from runkeel.toolkits import HTTP
from tests.integration.toolkits.helpers import results, serving
from tests.support.network import HOST, free_port

TOKEN = "tok-5f2c/9d1e77"


@dataclass
class ReceivedRequest:
    method: str
    target: str
    headers: dict
    body: object


class Service:
    """Gives each of `replies` in turn, and then "ok"."""

    def __init__(self):
        self.port, self.seen, self.replies = free_port(), [], []
        self.url = f"http://{HOST}:{self.port}/v1"
        self.api = HTTP(self.url, secrets={"Authorization": f"Bearer {TOKEN}\n"})

    async def handle(self, request):
        body = await request.json() if request.can_read_body else None
        self.seen.append(
            ReceivedRequest(request.method, request.raw_path, dict(request.headers), body)
        )
        reply = self.replies.pop(0) if self.replies else web.Response(text="ok")
        return await reply(request) if asyncio.iscoroutinefunction(reply) else reply

    def tool(self, method="POST", **options):
        return self.api.endpoint(method, "/orders/{order_id}", **options)(order)


def order(order_id: str, note: str | None = None):
    """Act on an order."""


@pytest.fixture
async def service():
    service = Service()
    runner = web.ServerRunner(web.Server(service.handle, handler_cancellation=True))
    await runner.setup()
    await web.TCPSite(runner, HOST, service.port).start()
    yield service
    await runner.cleanup()


def status(code, text="", **headers):
    return web.Response(status=code, text=text, headers=headers)


async def hang_up(request):
    request.transport.abort()
    return web.Response()


async def never(request):
    await asyncio.Event().wait()


async def test_arguments_are_checked_and_go_to_the_path_the_query_and_the_body(service):
    class Line(BaseModel):
        sku: str

    @service.api.endpoint("GET", "/orders/{number}", effect="read")
    def find(number: int, tags: list[str], full: bool = False, page: int | None = None): ...

    @service.api.endpoint("PATCH", "/orders/{name}", query=["notify"])
    def change(name: str, notify: bool, line: Line, note: str | None = None): ...

    @service.api.endpoint("PUT", "/lines", body="lines")
    def put(lines: list[Line]): ...

    async with serving(find, change, put) as caller:
        assert await caller.call("find", number=7, tags=["a&b=c", "é"]) == "ok"
        await caller.call("change", name="a b", notify=True, line={"sku": "x"})
        await caller.call("put", lines=[{"sku": "y"}])
        assert "number" in await caller.call("find", number="seven", tags=[])
        assert "headers: unknown field" in await caller.call("put", lines=[], headers={"A": "b"})
        assert "over 8000" in await caller.call("find", number=1, tags=["x" * 9000])
    assert [(seen.method, seen.target, seen.body) for seen in service.seen] == [
        ("GET", "/v1/orders/7?tags=a%26b%3Dc&tags=%C3%A9&full=false", None),
        ("PATCH", "/v1/orders/a%20b?notify=true", {"line": {"sku": "x"}}),
        ("PUT", "/v1/lines", [{"sku": "y"}]),
    ]


async def test_an_unset_field_is_not_sent_as_null_and_a_secret_not_as_its_mask(service):
    class Changes(BaseModel):
        title: str | None = None
        owner: str | None = None
        pin: SecretStr | None = None

    @service.api.endpoint("PATCH", "/orders", name="edit_order")
    def change(changes: Changes, since: int = Field(alias="from")): ...

    arguments = {"changes": {"title": None, "pin": "1234"}, "from": 3}
    async with serving(change) as caller:
        await caller.call("edit_order", **arguments)
    assert service.seen[0].body == arguments


async def test_a_value_that_would_leave_its_place_is_refused_before_anyone_is_asked(service):
    async with serving(service.tool(approval=True)) as caller:
        for value in ("..", ".", "", "../admin", "a\\b", "%2e%2e", "..;", "a?b", "a\r\nX-Y: z"):
            assert "order_id: must be one name" in await caller.call("order", order_id=value)
    assert service.seen == []


@settings(derandomize=True, database=None, deadline=None)
@given(st.text("./\\%2eE:@?#& \n\0é", max_size=5), st.text())
def test_whatever_is_accepted_comes_out_of_the_url_as_it_went_in(order_id, note):
    route = HTTP(f"http://{HOST}").endpoint("GET", "/orders/{order_id}")(order).arguments
    with suppress(ToolError):
        url = urlsplit(route.fill({"order_id": order_id, "note": note}).target)
        assert unquote(unquote(url.path)).split("/") == ["", "orders", order_id]
        assert order_id not in ("", ".", "..")
        assert parse_qs(url.query, keep_blank_values=True) == {"note": [note]}


async def test_a_secret_is_sent_and_never_stored_even_if_the_service_repeats_it(service, tmp_path):
    service.replies = [
        status(401, f"bad token {TOKEN}"),
        status(200, json.dumps({"token": TOKEN}).replace("/", "\\/")),
        status(401, "x" * 1950 + TOKEN * 10),
    ]
    async with serving(service.tool(), database_url=f"sqlite:///{tmp_path}/a.db") as caller:
        result = [await caller.call("order", order_id="1") for _ in range(3)]
    assert service.seen[0].headers["Authorization"] == f"Bearer {TOKEN}"
    assert result[0] == f"Error: HTTP 401: bad token {'*' * len(TOKEN)}"
    stored = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert b"bad token" in stored and b"tok-5" not in stored


async def test_each_tenant_has_its_own_secret_and_no_cookie_passes_between_them(service):
    service.api = HTTP(service.url, secrets=lambda ctx: {"X-Key": {"a": "A", "b": "B"}[ctx.tenant]})
    service.replies = [status(200, "ok", **{"Set-Cookie": "who=a"})]
    async with serving(service.tool()) as caller:
        runs = [await caller.run([["order", {"order_id": "1"}]], tenant=name) for name in "abc"]
    assert [seen.headers["X-Key"] for seen in service.seen] == ["A", "B"]
    assert "Cookie" not in service.seen[1].headers
    assert "no credentials" in results(runs[2])[0]


async def test_an_idempotent_call_is_repeated_under_one_key(service):
    service.replies = [hang_up, status(409), status(502)]
    async with serving(service.tool(effect="idempotent", retries=3)) as caller:
        assert await caller.call("order", order_id="1") == "ok"
        await caller.call("order", order_id="1")
    *attempts, other = [seen.headers["Idempotency-Key"] for seen in service.seen]
    assert attempts == [attempts[0]] * 4 and other != attempts[0]


async def test_a_write_that_may_have_happened_is_never_sent_again(service):
    service.replies = [hang_up, status(500), status(503), status(302, Location="/v1/x")]
    async with serving(service.tool()) as caller:
        for sent in range(1, 5):
            assert (await caller.start("order", order_id="1")).unknowns
            assert len(service.seen) == sent


async def test_a_write_that_times_out_is_an_unknown_outcome(service):
    service.replies = [never] * 60
    async with serving(service.tool(timeout=0.5, retries=60)) as caller:
        assert (await caller.start("order", order_id="1")).unknowns
    assert len(service.seen) <= 1


async def test_a_write_whose_success_was_seen_is_done_even_if_the_body_is_lost(service):
    async def half(request):
        response = web.StreamResponse(headers={"Content-Type": "text/plain", "Content-Length": "9"})
        await response.prepare(request)
        await response.write(b"half")
        request.transport.close()
        return response

    service.replies = [half]
    async with serving(service.tool()) as caller:
        assert "HTTP 200: done" in await caller.call("order", order_id="1")


async def test_a_write_that_certainly_did_not_happen_is_retried_or_reported(service):
    down = HTTP(f"http://{HOST}:{free_port()}").endpoint("POST", "/")

    @down
    def absent(): ...

    service.replies = [status(429), status(204), status(404, "no such order"), status(303)]
    async with serving(service.tool(), absent) as caller:
        assert await caller.call("order", order_id="1") == "[HTTP 204, no content]"
        assert await caller.call("order", order_id="1") == "Error: HTTP 404: no such order"
        assert "done" in await caller.call("order", order_id="1")
        assert "cannot be reached" in await caller.call("absent")


async def test_a_retry_waits_as_long_as_the_service_asks_and_keeps_to_the_rate(service):
    service.replies = [status(429, **{"Retry-After": "600"})]
    async with serving(service.tool(rate="1/h")) as caller:
        run = await caller.start("order", order_id="1")
        await caller.advance(2900)
        assert len(service.seen) == 1
        await caller.advance(110)  # An hour, with the 600 seconds that the harness has skipped.
        assert results(await caller.get(run)) == ["ok"]


async def test_a_read_follows_a_redirect_only_within_the_base_url(service):
    async with serving(service.tool("GET", effect="read")) as caller:
        service.replies = [status(503), status(301, Location="/v1/moved")]
        assert await caller.call("order", order_id="1") == "ok"
        assert service.seen[-1].target == "/v1/moved"
        elsewhere = f"http://{HOST}:{free_port()}/v1/orders"
        for place in (elsewhere, "/admin", "/v1x", "/v1/../admin", "/v1/%2e%2e/admin"):
            service.replies = [status(307, Location=place)]
            assert "not followed" in await caller.call("order", order_id="1")
            assert service.seen[-1].target == "/v1/orders/1"


async def test_an_endless_reply_is_cut_and_a_binary_one_is_named(service):
    async def endless(request):
        response = web.StreamResponse(headers={"Content-Type": "text/plain"})
        await response.prepare(request)
        while True:
            await response.write(b"x" * 1000)
            await asyncio.sleep(0)

    service.replies = [endless, web.Response(body=b"\x89PNG", content_type="image/png")]
    async with serving(service.tool("GET", effect="read", max_result_chars=500)) as caller:
        result = await caller.call("order", order_id="1")
        assert len(result) == 500 and result.endswith("left out.]")
        assert "image/png, not text" in await caller.call("order", order_id="1")


async def test_nothing_is_sent_in_a_dry_run_or_before_an_approval_or_twice_for_a_key(service):
    async with serving(
        service.tool(approval=True, key=lambda ctx, args: args["order_id"])
    ) as caller:
        results(await caller.run([["order", {"order_id": "1"}]], dry_run=True))
        run = await caller.start("order", order_id="1")
        assert service.seen == []
        await caller.approve(run)
        assert "ok" in await caller.call("order", order_id="1")
    assert len(service.seen) == 1
