import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import nats as nats_client
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from runkeel import Client, RunkeelError
from tests.integration.monitoring import rig, shop
from tests.support.databases import migrate
from tests.support.forks import ForkedWorker
from tests.support.network import HOST, Proxy
from tests.support.workers import eventually

TRACE, PUBLISHER = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


@pytest.fixture
def spans(monkeypatch):
    """What an OTLP receiver on loopback has been sent."""
    received = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
                received.extend(span for scope in resource.scope_spans for span in scope.spans)
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((HOST, 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://{HOST}:{server.server_port}")
        monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "50")
        yield received
        server.shutdown()


def tree(spans, parent=""):
    below = [span for span in spans if span.parent_span_id.hex() == parent]
    below.sort(key=lambda span: span.end_time_unix_nano)
    return [
        {span.name: inner} if (inner := tree(spans, span.span_id.hex())) else span.name
        for span in below
    ]


def attributes(spans, name):
    """Of the last span of that name."""
    span = max((s for s in spans if s.name == name), key=lambda s: s.end_time_unix_nano)
    return {x.key: getattr(x.value, x.value.WhichOneof("value")) for x in span.attributes}


async def traced(tmp_path, tracing, *texts):
    url = f"sqlite:///{tmp_path / 'runkeel.db'}"
    async with rig.worker(database_url=url, tracing=tracing), Client(database_url=url) as client:
        for text in texts:
            await client.run("shop", text)


async def test_one_trace_leads_from_the_publisher_through_two_workers_to_the_result(
    spans, model, model_url, postgres_url, nats, namespace
):
    await migrate(postgres_url, namespace)
    settings = {"database_url": postgres_url, "broker_url": nats.url, "namespace": namespace}
    first = ForkedWorker(
        shop.__name__, model_url=model_url, tracing="spans", lease_seconds=2, **settings
    )
    publisher = await nats_client.connect(nats.url)

    async def publish(run_id, text, traceparent):
        body = json.dumps({"run_id": run_id, "agent": "shop", "input": text}).encode()
        headers = {"traceparent": traceparent}
        await publisher.jetstream().publish(f"{namespace}.commands.run", body, headers=headers)

    async with Client(nats.url, postgres_url, namespace=namespace) as client:
        with first:
            async with client.events("traced") as events:
                await publish("traced", "delegate", f"00-{TRACE}-{PUBLISHER}-01")
                asked = await anext(events)
            await publish("unsampled", "plain", f"00-{'1' * 32}-{PUBLISHER}-00")
            await client.result("unsampled")
            await client.submit("shop", "stuck", run_id="stuck")
            await eventually(lambda: any(request.input == "stuck" for request in model.requests))
            await eventually(lambda: [span.name for span in spans].count("queue") == 3)
        async with rig.worker(tracing="spans", **settings) as port:
            async with client.events("traced") as events:
                await client.approve("traced", asked.data["approval_id"], by="finance")
                finished = await anext(e async for e in events if e.name == "run.finished")
            await client.result("stuck")
            assert (await port.scrape())("takeovers_total", agent="shop") >= 1
    await publisher.close()

    ours = [span for span in spans if span.trace_id.hex() == TRACE]
    chat = "chat clerk-1"
    child = {"invoke_agent helper": ["queue", chat, "execute_tool look_up", chat]}
    approved = {"execute_tool refund": ["wait approval"]}
    root = ["queue", chat, {"execute_tool helper": [child]}, chat, approved, chat]
    assert tree(ours, PUBLISHER) == [{"invoke_agent shop": root}]
    assert TRACE in asked.traceparent and TRACE in finished.traceparent
    usage, told = finished.data["usage"], attributes(ours, "invoke_agent shop")
    assert told["gen_ai.usage.input_tokens"] == usage["input_tokens"] == 500
    assert told["runkeel.cost_usd"] == usage["cost_usd"]
    assert attributes(ours, chat)["gen_ai.request.model"] == "clerk-1"
    assert attributes(ours, "wait approval")["runkeel.wait.verdict"] == "approve"

    others = [span for span in spans if span not in ours]
    assert tree(others) == [{"invoke_agent shop": ["queue", "takeover", chat, chat]}]
    assert len({span.trace_id for span in others}) == 1
    assert not any(shop.SECRET.encode() in span.SerializeToString() for span in spans)


async def test_failures_are_marked_by_their_code_alone(spans, model_url, tmp_path):
    await traced(tmp_path, "spans", "invent", "outage", f"rude {shop.SECRET}")

    failed = [span for span in spans if span.status.code == span.status.STATUS_CODE_ERROR]
    assert {span.name: attributes(failed, span.name)["error.type"] for span in failed} == {
        "execute_tool (unknown)": "invalid",
        "chat clerk-1": "server_error",
        "invoke_agent shop": "guardrail",
    }
    assert not any(shop.SECRET.encode() in span.SerializeToString() for span in spans)


async def test_content_is_sent_when_asked_for_whatever_its_characters(spans, model_url, tmp_path):
    await traced(tmp_path, "content", "plain \ud800\x00" + "x" * 20_000)

    (asked,) = json.loads(attributes(spans, "invoke_agent shop")["gen_ai.input.messages"])
    assert asked["parts"][0]["content"].startswith("plain ?\x00x")
    assert "[Cut: " in asked["parts"][0]["content"]
    call = attributes(spans, "execute_tool look_up")
    assert json.loads(call["gen_ai.tool.call.arguments"]) == {"order": shop.SECRET}
    assert "is paid" in call["gen_ai.tool.call.result"]
    assert "done" in attributes(spans, "chat clerk-1")["gen_ai.output.messages"]


async def test_a_collector_that_never_answers_holds_up_neither_runs_nor_the_stop(
    spans, model_url, tmp_path, monkeypatch
):
    monkeypatch.setattr("runkeel.worker.tracing._FLUSH_SECONDS", 0.1)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "600")
    with Proxy(os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"]) as collector:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
        collector.freeze()
        await traced(tmp_path, "spans", "plain", "plain")
        assert not spans
        collector.restore()
        await eventually(lambda: [span.name for span in spans].count("invoke_agent shop") == 2)


async def test_tracing_is_off_unless_set_and_names_its_extra(
    spans, model_url, tmp_path, monkeypatch
):
    monkeypatch.setitem(sys.modules, "runkeel.worker.tracing", None)
    await traced(tmp_path, rig.Settings().tracing, "plain")
    assert not spans
    with pytest.raises(RunkeelError, match="'otel' extra"):
        await traced(tmp_path, "spans")
