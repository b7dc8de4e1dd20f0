"""Starting headless Chromium."""

import os
from contextlib import asynccontextmanager

from playwright.async_api import async_playwright

from tests.support import programs


@asynccontextmanager
async def headless_chromium():
    """Playwright turns off background networking, and no name but loopback's resolves."""
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=programs.find("chromium"),
            chromium_sandbox=os.geteuid() != 0,
            args=[
                *("--disable-gpu", "--disable-quic", "--disable-sync"),
                "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            ],
        )
        yield browser
        await browser.close()
