"""A gateway's users, as a test drives them over HTTP."""

import json
import uuid
from contextlib import asynccontextmanager
from typing import NamedTuple
from urllib.parse import quote

import httpx2
import yaml

from runkeel.users import hash_token
from runkeel_gateway import GatewayLimits
from runkeel_gateway.service import serve
from tests.integration.gateway.agents import SECRET
from tests.support.workers import PATIENCE, eventually

JSON = {"content-type": "application/json"}
WAIT = {"wait": PATIENCE}


class ServerEvent(NamedTuple):
    id: str | None
    name: str | None
    body: dict


class Http(httpx2.AsyncClient):
    """One user of a gateway."""

    def __init__(self, url, name=None, **options):
        self.name = name
        headers = {"authorization": f"Bearer {token_of(name)}"} if name else {}
        super().__init__(base_url=url, headers=headers, timeout=PATIENCE, verify=False, **options)

    async def post_run(self, input="hello", *, wait=None, **fields):
        body = {"agent": "shop", "input": input, **fields}
        return await self.post("/v1/runs", json=body, params={} if wait is None else {"wait": wait})

    async def start(self, input="hello", **fields):
        """Start a run, and return its id once a worker has it."""
        sent = expect(202, await self.post_run(input, **fields))
        assert sent["confirmed"]
        return sent["run_id"]

    async def run(self, input="hello", **fields):
        return expect(200, await self.post_run(input, wait=PATIENCE, **fields))

    async def read_run(self, run_id):
        return expect(200, await self.get(run_path(run_id)))

    async def open_wait(self, run_id):
        """Return the first of a run's waits, once it has one."""

        async def waits():
            return (await self.read_run(run_id))["waits"]

        return (await eventually(waits))[0]

    async def command(self, name, **fields):
        return await self.post(f"/v1/commands/{name}", json=fields, params=WAIT)

    @asynccontextmanager
    async def events(self, run_id, after=None):
        """Yield an iterator over the events of a stream that has been opened."""
        headers = {"last-event-id": after} if after else {}
        async with self.stream("GET", f"{run_path(run_id)}/events", headers=headers) as response:
            assert response.status_code == 200, await response.aread()
            yield _parsed(response)

    async def all_events(self, run_id, after=None):
        async with self.events(run_id, after) as events:
            return [event async for event in events]


async def _parsed(response):
    fields = {}
    async for line in response.aiter_lines():
        if line:
            name, _, value = line.partition(": ")
            fields[name] = value
        elif "data" in fields:
            yield ServerEvent(fields.get("id"), fields.get("event"), json.loads(fields["data"]))
            fields = {}


def run_path(run_id):
    return f"/v1/runs/{quote(run_id, safe='')}"


def expect(status, response):
    assert response.status_code == status, response.text
    return response.json()


def error_of(response):
    """Return the status and the code of a refusal, which must have the one shape."""
    body = response.json()
    assert body.keys() == {"error"}, body
    assert body["error"].keys() == {"code", "message"} and body["error"]["message"]
    return response.status_code, body["error"]["code"]


class Shops:
    """Two tenants of one test's own, and a users file with every role in each.

    `alice` and `bob` are end users. The other tenant's users have names like `other-alice`.
    """

    def __init__(self, users_file):
        self.tenant, self.other_tenant = (f"shop-{uuid.uuid4().hex[:8]}" for _ in range(2))
        self.users_file = users_file
        self.users = {}
        roles = {"alice": "caller", "bob": "caller", "backend": "service"}
        roles |= {"lead": "approver", "auditor": "viewer"}
        for prefix, tenant in (("", self.tenant), ("other-", self.other_tenant)):
            for name, role in roles.items():
                self.users[prefix + name] = self._entry(prefix + name, role, tenant)
        self.save_users()

    def _entry(self, name, role, tenant):
        entry = {"name": name, "role": role, "tenants": [tenant]}
        if role == "caller":
            entry["agents"] = ["shop", "guarded", "absent"]
            entry["context"] = {"customer": f"customer {name}", "note": f"{SECRET}context"}
        return entry | {"token_sha256": hash_token(token_of(name))}

    def save_users(self):
        """Replace the file in one step, as a deploy does."""
        new = self.users_file.with_suffix(".new")
        new.write_text(yaml.safe_dump(list(self.users.values())))
        new.replace(self.users_file)


def token_of(name):
    return f"token-of-{name}"


def gateway_with(users_file, client, **limits):
    """Return a gateway to enter. However loaded the machine is, it waits for a worker's answer."""
    patient = {"confirm_seconds": PATIENCE, "stall_seconds": PATIENCE}
    return serve(users_file, client, limits=GatewayLimits(**patient | limits))
