"""With approver keys, a decision needs a signature made for exactly that decision."""

import time

import jwt
import pytest
from cryptography.hazmat.primitives import serialization

from runkeel import Client, Rejected
from runkeel.definitions.deployment import Deployment
from runkeel.messages.catalog import CreditCommand
from runkeel.messages.signatures import Signer, claims, generate_key_pair
from runkeel.testing import Call, ScriptedModel
from runkeel.worker.settings import Settings
from runkeel_worker.service import running
from tests.support.agents import agent, paying
from tests.support.workers import PATIENCE


@pytest.fixture
def make_key(tmp_path):
    def make(public: str):
        private_key, public_key = generate_key_pair()
        (tmp_path / "keys" / public).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "keys" / public).write_bytes(public_key)
        (path := tmp_path / public.replace("/", "-").replace(".pub", ".key")).write_bytes(
            private_key
        )
        return path

    return make


@pytest.fixture
async def site(tmp_path, monkeypatch, make_key):
    """A worker with the keys of two approvers, and a run that waits for one of them."""

    class Site:
        paid, url = [], f"sqlite:///{tmp_path / 'runkeel.db'}"
        finance, sales = make_key("finance.pub"), make_key("sales.pub")

    settings = Settings(database_url=Site.url, approver_keys=tmp_path / "keys", http_port=0)
    with ScriptedModel([Call("pay", cents=5), "done"]).serve() as model_url:
        monkeypatch.setenv("OPENAI_BASE_URL", model_url)
        async with (
            running(Deployment([agent(paying(Site.paid, approval=True))]), settings),
            Client(database_url=Site.url) as Site.client,
            Site.client.events() as events,
        ):
            await Site.client.submit("agent", "go", run_id="r")
            Site.asked = (await anext(events)).data
            yield Site


async def test_every_signature_but_the_right_one_is_refused(site, tmp_path):
    body = {"tenant": "default", "run_id": "r", "approval_id": site.asked["approval_id"]}
    body |= {"verdict": "approve", "by": "finance"}
    shown, finance = site.asked["arguments_hash"], Signer(site.finance)
    bound = claims("runkeel", "decide", body, shown)
    private = serialization.load_pem_private_key(site.finance.read_bytes(), None)
    soon = {"exp": int(time.time()) + 600}

    def signed(**changes):
        return finance.sign("runkeel", "decide", body | changes, shown)

    refused = [
        (None, "must be signed"),
        ("not a token", "not made with a key"),
        (Signer(site.sales).sign("runkeel", "decide", body, shown), "not made with a key"),
        (jwt.encode(bound | soon, None, "none"), "not made with a key"),
        (jwt.encode(bound | soon, "k" * 32, "HS256"), "not made with a key"),
        (jwt.encode(bound, private, "EdDSA"), "not made with a key"),
        (jwt.encode(bound | {"exp": int(time.time()) - 5}, private, "EdDSA"), "expired"),
        (signed(run_id="other"), "another run_id"),
        (signed(tenant="other"), "another tenant"),
        (signed(approval_id="other"), "another approval_id"),
        (signed(verdict="reject"), "another verdict"),
        (signed(arguments={"cents": 1}), "another edit_hash"),
        (finance.sign("runkeel", "decide", body, "0" * 64), "another arguments_hash"),
        (finance.sign("staging", "decide", body, shown), "another aud"),
        (finance.sign("runkeel", "resolve", body, shown), "another command"),
    ]
    for signature, cause in refused:
        with pytest.raises(Rejected, match=cause) as error:
            await site.client.send("decide", body | {"signature": signature}, wait=60)
        assert error.value.code == "not_allowed"
    with pytest.raises(Rejected, match="another edit_hash"):
        edited = body | {"arguments": {"cents": 500}, "signature": signed()}
        await site.client.send("decide", edited, wait=60)
    assert site.paid == []

    await site.client.send("decide", body | {"signature": signed()})
    assert ((await site.client.result("r")).status, site.paid) == ("completed", [5])


async def test_a_key_is_rotated_with_no_restart_and_the_client_signs(site, tmp_path, make_key):
    new_key = make_key("finance/second.pub")
    (tmp_path / "keys" / "finance.pub").unlink()
    decision = {"by": "finance", "arguments": {"cents": 2}, "wait": 60}

    async with Client(database_url=site.url, signing_key=site.finance) as old:
        with pytest.raises(Rejected, match="not made with a key"):
            await old.approve("r", site.asked["approval_id"], **decision)
    async with Client(database_url=site.url, signing_key=new_key) as new:
        await new.approve("r", site.asked["approval_id"], **decision)
        await new.result("r")

    assert site.paid == [2]


async def test_a_credit_needs_a_signature_for_exactly_its_calls(site):
    fields = {"since": "2020-01-01T00:00:00Z", "until": "2020-01-02T00:00:00Z", "by": "finance"}
    fields |= {"max_usd": "1.50", "reason": "The outage"}
    signed = CreditCommand(**fields).as_json()
    signature = Signer(site.finance).sign("runkeel", "credit", signed, None)
    with pytest.raises(Rejected, match="must be signed"):
        await site.client.send("credit", fields, wait=PATIENCE)
    for name, other in {"since": "2019-01-01T00:00:00Z", "max_usd": "2", "model": "m"}.items():
        with pytest.raises(Rejected, match=f"made for another {name}"):
            changed = fields | {name: other, "signature": signature}
            await site.client.send("credit", changed, wait=PATIENCE)
    async with Client(database_url=site.url, signing_key=site.finance) as client:
        assert await client.credit(**fields, wait=PATIENCE) == "0"


async def test_a_completion_must_be_signed_for_its_key_and_its_content(site):
    body = {"tenant": "default", "idempotency_key": "0" * 32, "result": "a", "by": "sales"}

    def signed(**changes):
        return Signer(site.sales).sign("runkeel", "complete", body | changes, None)

    for signature, cause in [
        (None, "must be signed"),
        (signed(result="b"), "another result_hash"),
        (signed(idempotency_key="1" * 32), "another idempotency_key"),
    ]:
        with pytest.raises(Rejected, match=cause):
            await site.client.send("complete", body | {"signature": signature}, wait=PATIENCE)
    async with Client(database_url=site.url, signing_key=site.sales) as signer:
        with pytest.raises(Rejected, match="no call of this tenant"):
            await signer.complete("0" * 32, error="no", by="sales", wait=PATIENCE)


async def test_a_pause_and_its_resume_each_need_a_signature_for_exactly_that(site):
    fields = {"tenant": "default", "pause_id": "stop", "by": "finance"}
    signature = Signer(site.finance).sign("runkeel", "pause", fields | {"tool": "pay"}, None)
    signed = fields | {"tool": "pay", "signature": signature}
    for command, given, problem in [
        ("pause", fields, "must be signed"),
        ("pause", signed | {"tool": None}, "made for another tool"),
        ("pause", signed | {"all_tenants": True}, "made for another all_tenants"),
        ("pause", signed | {"pause_id": "again"}, "made for another pause_id"),
        ("resume", fields, "must be signed"),
    ]:
        with pytest.raises(Rejected, match=problem):
            await site.client.send(command, given, wait=PATIENCE)

    await site.client.send("pause", signed, wait=PATIENCE)
    with pytest.raises(Rejected, match="made for another command"):
        await site.client.send("resume", fields | {"signature": signature}, wait=PATIENCE)
    async with Client(database_url=site.url, signing_key=site.sales) as client:
        await client.resume("stop", by="sales", reason="Mended", wait=PATIENCE)
        assert await client.pauses() == []
