"""The gateway inside a FastAPI application that logs its users in with a cookie."""

from contextlib import asynccontextmanager
from typing import Annotated

import httpx2
import pytest
import pytest_asyncio
from fastapi import Cookie, Depends, FastAPI, HTTPException

from runkeel import RunkeelError
from runkeel_gateway import Caller, GatewayLimits, gateway_router
from tests.integration.gateway.rig import Http, error_of, expect
from tests.support.workers import PATIENCE, as_variables

pytestmark = pytest.mark.asyncio(loop_scope="module")

NO_TELEMETRY = {"tracing": False, "metrics": False, "logs": False}


def current_caller(login: Annotated[str | None, Cookie()] = None) -> Caller | None:
    if login is None:
        return None
    tenant, name = login.split("/")
    if name == "banned":
        raise HTTPException(403, "your account is closed")
    role = "service" if name == "backend" else "caller"
    context = None if name == "backend" else {"customer": login}
    agents = [] if name == "guest" else ["shop"]
    return Caller(tenant=tenant, name=name, agents=agents, context=context, role=role)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def app(fleet):
    @asynccontextmanager
    async def lifespan(app):
        app.state.has_started = True
        yield

    app = FastAPI(lifespan=lifespan, telemetry=NO_TELEMETRY)
    limits = GatewayLimits(confirm_seconds=PATIENCE)
    app.include_router(gateway_router(current_caller, limits=limits), prefix="/agents")

    @app.get("/own")
    def own_route():
        raise HTTPException(418, "the application's own error")

    with pytest.MonkeyPatch.context() as patch:
        for name, value in as_variables(fleet.urls).items():
            patch.setenv(name, value)
        async with app.router.lifespan_context(app):
            patch.undo()
            yield app


def browser(app, login=None):
    cookies = {"login": login} if login else {}
    return Http("http://shop.test/agents", transport=httpx2.ASGITransport(app), cookies=cookies)


async def test_it_joins_the_applications_lifespan_prefix_and_openapi(app, shops):
    alice = browser(app, f"{shops.tenant}/alice")
    result = await alice.run("whoami", run_id="a/events")
    assert result["output"] == f"{shops.tenant}/alice"
    assert (await alice.read_run("a/events"))["status"] == "completed"
    assert (await alice.all_events("a/events"))[-1].name == "run.finished"
    assert app.state.has_started
    parameters = app.openapi()["paths"]["/agents/v1/runs"]["post"]["parameters"]
    assert {each["name"] for each in parameters} == {"wait", "login"}
    assert "detail" in expect(418, await alice.get("http://shop.test/own"))


async def test_the_login_decides_who_gets_in_and_what_is_theirs(app, shops):
    assert error_of(await browser(app).post_run()) == (401, "unauthorized")
    assert error_of(await browser(app, "any/banned").post_run()) == (403, "forbidden")
    assert error_of(await browser(app, "any/guest").post_run()) == (403, "not_allowed")
    await browser(app, f"{shops.tenant}/alice").run(run_id="hers")
    for login, status in (
        (f"{shops.other_tenant}/alice", 404),
        (f"{shops.tenant}/Alice", 404),
        (f"{shops.tenant}/backend", 200),
    ):
        assert (await browser(app, login).get("/v1/runs/hers")).status_code == status


@pytest.mark.parametrize(
    "content_type",
    [None, "text/plain", "TEXT/plain; application/json", "application/x-www-form-urlencoded"],
)
async def test_no_route_takes_a_post_that_another_site_could_have_sent(app, shops, content_type):
    alice = browser(app, f"{shops.tenant}/alice")
    headers = {"content-type": content_type} if content_type else {}
    posts = [path for path, methods in app.openapi()["paths"].items() if "post" in methods]
    for path in posts:
        for site in ({}, {"sec-fetch-site": "cross-site"}, {"sec-fetch-site": "same-site"}):
            response = await alice.post(
                f"http://shop.test{path}?filename=a.txt",
                content='{"agent": "shop", "input": "hello"}',
                headers=headers | site,
            )
            assert error_of(response) == (403, "not_allowed"), path
            assert "another site" in response.text


async def test_the_applications_own_page_can_upload_plain_text(app, shops):
    headers = {"content-type": "text/plain", "sec-fetch-site": "same-origin"}
    alice = browser(app, f"{shops.tenant}/alice")
    expect(201, await alice.post("/v1/uploads", content="notes", headers=headers))


@pytest.mark.parametrize(
    "mistake",
    [{"name": ""}, {"tenant": "*"}, {"tenant": None}, {"agents": "shop"}, {"role": "approver"}],
)
async def test_a_caller_with_a_mistake_is_refused_where_it_is_made(mistake):
    with pytest.raises(RunkeelError, match=next(iter(mistake))):
        Caller(**{"tenant": "acme", "name": "alice", "agents": ["shop"]} | mistake)


async def test_a_login_with_a_parameter_that_a_path_would_fill_is_refused():
    def current_user(session_id: Annotated[str, Cookie()] = ""):
        return session_id

    def login(user: Annotated[str, Depends(current_user)]):
        return None

    with pytest.raises(RunkeelError, match="rename it, and give it alias='session_id'"):
        gateway_router(login)


async def test_a_login_may_read_the_query(fleet, shops):
    def login(ticket: str):
        return Caller(tenant=shops.tenant, name=ticket, agents=[])

    app = FastAPI(telemetry=NO_TELEMETRY)
    app.include_router(gateway_router(login, client=fleet.client), prefix="/agents")
    assert expect(200, await browser(app).get("/v1/runs?ticket=alice&limit=1"))["items"] == []
