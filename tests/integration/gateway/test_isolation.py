"""On every route, nobody gets anything of another tenant, nor an end user anything of another.

Each route in the OpenAPI document needs a rule here, which asks for alice's things in each way
that the route allows. Her texts and ids have a mark, which only she and her tenant's staff may get.
"""

from dataclasses import dataclass

import pytest

from runkeel.messages.catalog import COMMAND_MODELS
from tests.integration.gateway.agents import SECRET
from tests.integration.gateway.rig import WAIT, error_of, expect, run_path

pytestmark = pytest.mark.asyncio(loop_scope="module")

MARK = "belongs-to-her"
INTRUDERS = ("bob", "other-alice", "other-backend", "other-lead", "other-auditor")
NEED_NO_LOGIN = {"GET /healthz"}
FILE = {"content": MARK.encode(), "headers": {"content-type": "image/png"}}


@dataclass
class Hers:
    """What alice has, beside the runs `ended`, `failed`, `asking`, `gated` and `deferred`."""

    question_id: str
    approval_id: str
    idempotency_key: str
    upload_url: str


async def make_her_runs(alice, backend):
    url = expect(201, await alice.post("/v1/uploads", **FILE))["url"]
    await alice.run(MARK, run_id="ended", session_id="chat")
    await alice.run(f"fail {MARK}", run_id="failed")
    await alice.start(f"ask {MARK}", run_id="asking", session_id="open")
    await alice.start(f"refund {MARK}", run_id="gated", session_id=MARK)
    async with backend.events(await alice.start("ship", run_id="deferred")) as events:
        key = (await anext(events)).body["data"]["idempotency_key"]
    question, approval = await alice.open_wait("asking"), await alice.open_wait("gated")
    return Hers(question["id"], approval["id"], key, url)


async def start_runs(user, hers, tenant):
    upload = [{"type": "image", "url": hers.upload_url}]
    yield await user.post_run(MARK, run_id="ended", session_id="chat", **tenant, **WAIT)
    yield await user.post_run("repeat it", session_id="chat", **tenant, **WAIT)
    yield await user.post_run(session_id="open", on_busy="interrupt", **tenant, **WAIT)
    attached = await user.post_run(attachments=upload, **tenant, **WAIT)
    assert attached.is_error or user.name == "alice"
    yield attached


async def send_commands(user, hers, tenant):
    fields = {
        "answer": {"run_id": "asking", "question_id": hers.question_id, "answer": "blue"},
        "decide": {"run_id": "gated", "approval_id": hers.approval_id, "verdict": "approve"},
        "resolve": {"run_id": "gated", "call_id": hers.approval_id, "outcome": "done"},
        "complete": {"idempotency_key": hers.idempotency_key, "result": "sent"},
        "cancel": {"run_id": "asking"},
        "retry": {"run_id": "failed"},
        "what_if": {"run_id": "failed"},
        "erase": {"data_subject": "alice"},
        "credit": {"since": "2020-01-01T00:00:00Z", "until": "2020-01-02T00:00:00Z"},
        "schedule": {"schedule": "nightly", "action": "pause"},
        "pause": {"pause_id": "stop", "tool": "ship"},
        "resume": {"pause_id": "stop"},
    }
    for name in COMMAND_MODELS.keys() - {"run"}:
        body = fields[name] | tenant
        # A `cancel` or a `complete` that names nothing is kept for later, and gets no answer.
        query = {"wait": 0} if name in ("cancel", "complete") else WAIT
        yield await user.post(f"/v1/commands/{name}", json=body, params=query)


async def upload(user, hers, tenant):
    response = await user.post("/v1/uploads", params=tenant, **FILE)
    assert hers.upload_url not in response.text or user.name == "alice"
    yield response


async def speak_ag_ui(user, hers, tenant):
    message = {"id": "new", "role": "user", "content": "repeat it"}
    question = {"interruptId": hers.question_id}
    for fields in (
        {"threadId": "chat"},
        {"threadId": "chat", "messages": [message]},
        {"threadId": "open", "resume": [question | {"status": "resolved", "payload": "blue"}]},
        {"threadId": "open", "resume": [question | {"status": "cancelled"}]},
    ):
        body = {"runId": "any", "messages": []} | fields
        yield await user.post("/v1/agents/shop/ag-ui", json=body, params=tenant)


def reading(*paths):
    async def read(user, hers, tenant):
        for path in paths:
            address, _, query = path.partition("?")
            filters = dict(pair.split("=") for pair in query.split())
            yield await user.get(address, params=filters | tenant)

    return read


RULES = {
    "GET /v1/runs": reading("/v1/runs", "/v1/runs?requested_by=alice", "/v1/runs?children=true"),
    "GET /v1/runs/{run_id}": reading("/v1/runs/ended", "/v1/runs/asking"),
    "GET /v1/runs/{run_id}/events": reading("/v1/runs/ended/events?wait=0"),
    "GET /v1/waits": reading("/v1/waits", "/v1/waits?run_id=asking", "/v1/waits?session_id=open"),
    "GET /v1/sessions/{session_id}": reading("/v1/sessions/chat", "/v1/sessions/open"),
    "POST /v1/uploads": upload,
    "POST /v1/agents/{name}/ag-ui": speak_ag_ui,
    "POST /v1/commands/{name}": send_commands,
    "POST /v1/runs": start_runs,
}
# These give back nothing of hers, even to her. What they could change is checked instead.
ONLY_CHANGE = {"POST /v1/uploads", "POST /v1/commands/{name}"}


async def test_every_route_has_a_rule(log_in):
    paths = expect(200, await log_in(None).get("/openapi.json"))["paths"]
    routes = {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods}
    assert routes == RULES.keys() | NEED_NO_LOGIN


async def test_no_route_gives_or_changes_what_is_anothers(log_in, shops):
    alice, backend = log_in("alice"), log_in("backend")
    hers = await make_her_runs(alice, backend)

    async def her_things():
        runs = expect(200, await alice.get("/v1/runs"))["items"]
        return [await backend.read_run(run["run_id"]) for run in runs]

    before = await her_things()
    for route, rule in RULES.items():
        async for response in rule(log_in(None), hers, {"tenant": shops.tenant}):
            assert error_of(response) == (401, "unauthorized"), route
        for user in map(log_in, INTRUDERS):
            async for response in rule(user, hers, {"tenant": shops.tenant}):
                assert MARK not in response.text, (route, user.name)
                assert user.name == "bob" or response.status_code == 403, (route, user.name)
            if user.name != "bob" and route != "POST /v1/runs":
                # In their own tenant, her ids name nothing.
                async for response in rule(user, hers, {}):
                    assert MARK not in response.text, (route, user.name)
    await log_in("bob").run()  # Commands are taken in order, so the earlier ones are done.
    assert await her_things() == before

    # The rules do find her things, for someone who may have them.
    for route in [route for route in RULES if route not in ONLY_CHANGE]:
        finds = (each async for each in RULES[route](alice, hers, {}) if MARK in each.text)
        assert await anext(finds, None), route


async def test_an_end_user_is_sent_nothing_of_what_is_kept_from_them(log_in):
    alice, lead = log_in("alice"), log_in("lead")
    options = {"session_id": "chat", "stream": True, "progress": True}
    gated = await alice.start("refund", **options)
    approval = await alice.open_wait(gated)
    seen = [approval, await alice.read_run(gated), expect(200, await alice.get("/v1/waits"))]
    decision = {"run_id": gated, "approval_id": approval["id"], "comment": f"{SECRET}comment"}
    expect(200, await lead.command("decide", **decision, verdict="reject"))

    seen += [
        await alice.run("fail", **options),
        await alice.run("delegate", **options),
        await alice.run("leak", agent="guarded", **options),
    ]
    deferred = await alice.start("ship", **options)
    async with lead.events(deferred) as events:
        key = await anext(
            each.body["data"]["idempotency_key"]
            async for each in events
            if each.name == "call.deferred"
        )
    expect(200, await lead.command("complete", idempotency_key=key, result=f"{SECRET}result"))

    runs = expect(200, await alice.get("/v1/runs"))["items"]
    for run in runs:
        seen += [await alice.all_events(run["run_id"]), await alice.read_run(run["run_id"])]
    seen += [runs, expect(200, await alice.get("/v1/sessions/chat"))]
    assert {run["code"] for run in runs} == {None, "tool_failed", "guardrail"}
    for hidden in (SECRET, key, "'lead'", "cost_usd", "requestdigest", "arguments"):
        assert hidden not in str(seen)

    everything = expect(200, await lead.get("/v1/runs?children=true"))["items"]
    [child] = {run["run_id"] for run in everything} - {run["run_id"] for run in runs}
    assert SECRET in (await lead.read_run(child))["input"]
    assert error_of(await alice.get(run_path(child))) == (404, "unknown_run")
