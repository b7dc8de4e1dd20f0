"""Metrics and routes, as a real worker serves them."""

import tempfile
import urllib.error
import urllib.request
from functools import cache

from fastapi import FastAPI
from prometheus_client.parser import text_string_to_metric_families

from runkeel_console import app as console
from runkeel_console.security import HEALTH
from runkeel_gateway import gateway_router
from tests.compatibility.items import Item
from tests.support.workers import Worker


@cache
def _worker_pages() -> tuple[str, str]:
    """Return a worker's metrics, and its 404 page, which lists its routes."""
    # Its agents have approvals and guardrails, so every metric has a series from the start.
    with (
        tempfile.TemporaryDirectory() as folder,
        Worker("tests.compatibility.program", database_url=f"sqlite:///{folder}/db") as worker,
    ):
        # A scrape does not wait long for the database's gauges.
        while "runkeel_database_up 1" not in (scrape := worker.get("/metrics")):
            pass
        try:
            urllib.request.urlopen(f"{worker.url}/none")
        except urllib.error.HTTPError as not_found:
            return scrape, not_found.read().decode()
    raise AssertionError("the worker served a page that it does not have")


def metrics() -> list[Item]:
    items = []
    for family in text_string_to_metric_families(_worker_pages()[0]):
        if family.name.startswith("runkeel_"):
            labels = ", ".join(sorted(family.samples[0].labels.keys() - {"le"}))
            name = f"{family.name}_total" if family.type == "counter" else family.name
            items.append(Item(name, family.documentation, [family.type], fixed=f"{{{labels}}}"))
    return items


def _gateway_paths() -> list[str]:
    app = FastAPI()
    app.include_router(gateway_router(lambda: None))
    return [HEALTH, app.openapi_url, *app.openapi()["paths"]]


def routes() -> list[Item]:
    worker = _worker_pages()[1].partition("there are ")[2].strip().split(", ")
    paths = {"worker": worker, "console": [HEALTH, *console.READS], "gateway": _gateway_paths()}
    return [Item(service, parts=[Item(path) for path in each]) for service, each in paths.items()]
