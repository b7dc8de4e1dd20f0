"""Write a picture of every page of the console to a folder, at a desktop's and a phone's size.

python -m tests.e2e.console.screenshots FOLDER [NAME ...]

The pages are found by following links, so a new one needs no change here. The database is seeded
once and kept in the folder: delete it to start afresh.
"""

import argparse
import asyncio
import html
import re
from collections import deque
from pathlib import Path
from urllib.parse import urlsplit

from runkeel.store.database import Database
from runkeel_console import serve
from runkeel_console.app import READS
from tests.e2e.browsers import headless_chromium
from tests.e2e.console.helpers import DESKTOP, PHONE, Browser
from tests.e2e.console.seeding import report_as_a_worker, seed

SIZES = {"desktop": DESKTOP, "phone": PHONE}
MOST_SCREENS = 3  # A longer page is cut, since its picture would be too small to judge.
# States that the first link to a page does not show.
CHOSEN_PAGES = {
    "inbox": "/",
    "run": "/run?tenant=acme&id=report-1",
    "run-waiting": "/run?tenant=acme&id=refund-1",
    "run-failed": "/run?tenant=acme&id=payments-1",
    "approval": "/?kind=approval",
    "compare": "/compare?tenant=acme&id=what-if-1",
    "session": "/session?tenant=acme&id=chat-1",
    "runs-filtered": "/runs?q=teapot&metadata=channel%3Demail",
    "runs-none": "/runs?q=nothing+like+this",
    "not-found": "/run?id=absent",
    "login": "/login",
}
NOT_PAGES = ("/static", "/file", "/attachment", "/reply", "/next")


async def find_pages(link):
    """Return the chosen addresses, and the first that is linked for each other path, by name."""
    pages, to_visit = dict(CHOSEN_PAGES), deque(CHOSEN_PAGES.values())
    async with Browser(link) as browser:
        await browser.get(link)
        while to_visit:
            text = (await browser.get(to_visit.popleft())).text
            for address in map(html.unescape, re.findall(r'href="(/[^"]+)"', text)):
                name = urlsplit(address).path.strip("/").replace("/", "-") or "inbox"
                if name not in pages and not address.startswith(NOT_PAGES):
                    pages[name] = address
                    to_visit.append(address)
    reached = {urlsplit(address).path for address in pages.values()}
    if missing := set(READS) - reached - set(NOT_PAGES):
        raise SystemExit(f"No link leads to {', '.join(sorted(missing))}: seed what it shows.")
    return pages


async def write_pictures(link, db, pages, folder, color_scheme):
    origin = link.partition("/login")[0]
    async with headless_chromium() as chromium:
        for size, viewport in SIZES.items():
            page = await chromium.new_page(
                base_url=origin, viewport=viewport, color_scheme=color_scheme
            )
            await page.goto(link)
            for name, address in pages.items():
                await report_as_a_worker(db)
                await page.goto(address)
                path = folder / f"{name}-{size}.png"
                clip = {"x": 0, "y": 0, **viewport, "height": MOST_SCREENS * viewport["height"]}
                await page.screenshot(path=path, full_page=True, clip=clip)
                width = await page.evaluate("document.documentElement.scrollWidth")
                print(path, "scrolls sideways" if width > viewport["width"] else "")


async def main(folder, names, dark):
    database = folder / "seeded.db"
    database_url = f"sqlite:///{database}"
    if not database.exists():
        folder.mkdir(parents=True, exist_ok=True)
        await seed(database_url)
    db = Database(database_url)
    async with serve(database_url=database_url, user="finance") as link:
        pages = await find_pages(link)
        if names:
            pages = {re.sub(r"\W+", "-", name).strip("-"): pages.get(name, name) for name in names}
        await write_pictures(link, db, pages, folder, "dark" if dark else "light")
    await db.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="only these pages, by name or by address")
    parser.add_argument("--dark", action="store_true")
    asyncio.run(main(**vars(parser.parse_args())))
