"""What the console's tests share: a tenant of each test's own, its users, and their browser."""

import re
import struct
import uuid
import zlib
from contextlib import asynccontextmanager, contextmanager

import httpx2
import yaml

from runkeel.store import listings
from runkeel.testing import Call
from runkeel.users import hash_token
from runkeel_console.rendering import address
from tests.support.workers import PATIENCE, eventually

REFUND = Call("refund", order_id="A-1", cents=14900, note="Arrived broken")
PHONE = {"width": 360, "height": 740}
DESKTOP = {"width": 1280, "height": 800}


def png(width, height):
    """Return a picture of one colour."""

    def chunk(kind, data):
        return struct.pack(f">I4s{len(data)}sI", len(data), kind, data, zlib.crc32(kind + data))

    header = struct.pack(">II5B", width, height, 8, 2, 0, 0, 0)
    pixels = zlib.compress((b"\0" + b"\x7a\x9e\xb0" * width) * height)
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + chunks


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


@contextmanager
def no_worker(fleet):
    """Stop the module's worker, and start it again when the block ends."""
    fleet.worker.stop()
    try:
        yield
    finally:
        fleet.worker.start()


def token_of(name):
    return f"token-of-{name}"


def write_users(path, **users):
    """Write a users file. Each keyword is a user's name, and its value is `(role, tenants)`."""
    entries = [
        {"name": name, "role": role, "tenants": tenants, "token_sha256": hash_token(token_of(name))}
        for name, (role, tenants) in users.items()
    ]
    path.write_text(yaml.safe_dump(entries))
    return path


class Shop:
    """A tenant of one test's own. It starts runs with a script each, and addresses their pages."""

    def __init__(self, client, db, scripts):
        self.client = client
        self.db = db
        self.scripts = scripts
        self.tenant = f"shop-{uuid.uuid4().hex[:8]}"

    async def start(self, *replies, agent="support", input=None, **options):
        input = input or f"request {uuid.uuid4()}"
        self.scripts[input] = replies
        return await self.client.submit(agent, input, tenant=self.tenant, **options)

    async def result(self, run_id):
        return await self.client.result(run_id, tenant=self.tenant, timeout=PATIENCE)

    async def waits(self, run_id, settled=False):
        async with self.db.read() as connection:
            found = await listings.waits(connection, [self.tenant], run_id=run_id, settled=settled)
        return found.items

    async def start_until_waiting(self, *replies, **options):
        """Start a run and return its first wait. The run ends by repeating its last result."""
        run_id = await self.start(
            *replies, lambda conversation: conversation.results[-1], **options
        )
        return (await eventually(lambda: self.waits(run_id)))[0]

    def address(self, path, id, /, **more):
        return address(path, tenant=self.tenant, id=id, **more)


class Browser(httpx2.AsyncClient):
    """An HTTP client that stands for a browser with no JavaScript."""

    def __init__(self, link, **options):
        base = link.partition("/login")[0]
        super().__init__(base_url=base, timeout=PATIENCE, trust_env=False, **options)

    async def csrf(self):
        return re.search(r'name="csrf" value="(\w+)"', (await self.get("/")).text)[1]

    async def submit(self, path, **fields):
        return await self.post(path, data={"csrf": await self.csrf(), **fields})


@asynccontextmanager
async def logged_in(link, name):
    async with Browser(link) as browser:
        assert (await browser.post("/login", data={"token": token_of(name)})).status_code == 303
        yield browser
