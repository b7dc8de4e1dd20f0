"""Headless Chromium, for the tests of pages."""

import pytest_asyncio
from playwright.async_api import expect

from tests.e2e.browsers import headless_chromium
from tests.support.workers import PATIENCE


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def chromium():
    expect.set_options(timeout=PATIENCE * 1000)
    async with headless_chromium() as browser:
        yield browser


@pytest_asyncio.fixture(loop_scope="module")
async def new_page(chromium):
    """Opens a page with no cookies. A script's error or a breach of a policy fails the test."""
    contexts, problems = [], []

    def record_error(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            problems.append(message.text)

    async def open_page(base_url, **options):
        contexts.append(context := await chromium.new_context(base_url=base_url, **options))
        context.set_default_timeout(PATIENCE * 1000)
        page = await context.new_page()
        page.on("console", record_error)
        page.on("pageerror", lambda error: problems.append(error.message))
        return page

    yield open_page
    for context in contexts:
        await context.close()
    assert problems == []
