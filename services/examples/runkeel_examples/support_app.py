"""The `support` agent in a web application: a login, the gateway, a worker and one page.

`runkeel demo support --web` starts it on a scripted model.
"""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Annotated, Any

from fastapi import Cookie, Depends, FastAPI, HTTPException, Response
from fastapi.staticfiles import StaticFiles

from runkeel import Client, Worker
from runkeel_examples.support import support
from runkeel_examples.support_shop import CUSTOMERS, Customer, Shop
from runkeel_gateway import Caller, gateway_router

COOKIE = "demo_customer"


def logged_in_customer(cookie: Annotated[str, Cookie(alias=COOKIE)] = "") -> Customer | None:
    """FOR THE DEMO ONLY: anyone can set this cookie. Put your application's own login here."""
    return CUSTOMERS.get(cookie)


LoggedIn = Annotated[Customer | None, Depends(logged_in_customer)]


def as_caller(customer: LoggedIn) -> Caller | None:
    """Tell the gateway who is there. Nothing that a browser sends can change any of this."""
    if customer is None:
        return None
    context = {"customer": customer.model_dump()}
    return Caller(tenant="default", name=customer.id, agents=[support.name], context=context)


def build_app(*, with_worker: bool = True, **urls: Any) -> FastAPI:
    """Return the application.

    Args:
        with_worker: If it is false, the agent is left to `runkeel worker`, in other processes.
        **urls: `database_url`, `broker_url` and `namespace`, in place of the environment's.
    """
    client = Client(**urls)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            if with_worker:
                shop = Shop(seconds_per_call=0.5)
                await stack.enter_async_context(Worker(support, deps=shop, **urls))
            await stack.enter_async_context(client)
            yield

    app = FastAPI(
        lifespan=lifespan, docs_url=None, redoc_url=None, telemetry={"auto_configure": False}
    )
    app.include_router(gateway_router(as_caller, client=client), prefix="/chat")

    @app.post("/login/{name}")
    def log_in(name: str, response: Response) -> None:
        if name not in CUSTOMERS:
            raise HTTPException(404, "there is no such customer")
        response.set_cookie(COOKIE, name, httponly=True, samesite="strict")

    @app.post("/logout")
    def log_out(response: Response) -> None:
        response.delete_cookie(COOKIE)

    @app.get("/me")
    def me(customer: LoggedIn) -> Customer | None:
        return customer

    app.mount("/", StaticFiles(packages=[("runkeel_examples", "support_page")], html=True))
    return app
