"""Exports spans over OTLP. Ids derive from the run, so every worker adds to the same trace."""

import threading
from collections.abc import Sequence

import structlog
from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import Decision
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from runkeel.core.jsontext import digest
from runkeel.core.run import Run
from runkeel.engine.observer import Observed, Observer
from runkeel.errors import error_location
from runkeel_worker.spans import RUN, Span, span_ended_by

log = structlog.get_logger()

_FLUSH_SECONDS = 3
_SAMPLED = trace.TraceFlags(trace.TraceFlags.SAMPLED)


class _NextIds(IdGenerator):
    """The SDK takes no id as an argument, so it is told beforehand which to generate."""

    trace_id = span_id = 0

    def generate_trace_id(self) -> int:
        return self.trace_id

    def generate_span_id(self) -> int:
        return self.span_id


class Tracing(Observer):
    def __init__(self, namespace: str, *, content: bool) -> None:
        self._namespace, self._content, self._ids = namespace, content, _NextIds()
        resource = Resource.create({SERVICE_NAME: "runkeel"}).merge(OTELResourceDetector().detect())
        # Not the global provider, which stays free for the agents' own instrumentation.
        self._provider = TracerProvider(
            resource=resource, id_generator=self._ids, shutdown_on_exit=False
        )
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = self._provider.get_tracer("runkeel")

    def close(self) -> None:
        """Send what is left. A collector that is down must not hold up the worker's exit."""
        flush = threading.Thread(target=self._provider.shutdown, daemon=True)
        flush.start()
        flush.join(_FLUSH_SECONDS)

    def committed(self, run: Run, entries: Sequence[Observed]) -> None:
        try:
            self._trace(run, entries)
        except Exception as error:  # A lost span must not cost the run its lease.
            log.error("a span could not be made", error=error_location(error))

    def _trace(self, run: Run, entries: Sequence[Observed]) -> None:
        carrier = {"traceparent": run.traceparent} if run.traceparent else {}
        publisher = TraceContextTextMapPropagator().extract(carrier, Context())
        root = run.parent["root_run_id"] if run.parent else run.run_id
        given = trace.get_current_span(publisher).get_span_context().trace_id
        self._ids.trace_id = given or int(digest([self._namespace, run.tenant, root])[:32], 16)
        sampling = self._provider.sampler.should_sample(publisher, self._ids.trace_id, RUN)
        if sampling.decision is Decision.RECORD_AND_SAMPLE:
            for entry, before in entries:
                if span := span_ended_by(run, entry, before, self._content):
                    self._export(run, span, entry.at, self._parent(run, span) or publisher)

    def _parent(self, run: Run, span: Span) -> Context | None:
        if span.key != RUN:
            span_id = self._span_id(run.tenant, run.run_id, span.parent)
        elif run.parent:
            span_id = self._span_id(run.tenant, run.parent["run_id"], run.parent["call"])
        else:
            return None
        parent = trace.SpanContext(self._ids.trace_id, span_id, False, _SAMPLED)
        return trace.set_span_in_context(trace.NonRecordingSpan(parent), Context())

    def _export(self, run: Run, span: Span, end: int, parent: Context) -> None:
        self._ids.span_id = self._span_id(run.tenant, run.run_id, span.key or end)
        known = {"runkeel.tenant": run.tenant, "runkeel.run_id": run.run_id}
        attributes = span.attributes | known | {"error.type": span.error}
        made = self._tracer.start_span(
            span.name,
            parent,
            trace.SpanKind.CLIENT if span.remote else trace.SpanKind.INTERNAL,
            {name: value for name, value in attributes.items() if value is not None},
            start_time=span.start * 1000,
        )
        if span.error:
            made.set_status(trace.StatusCode.ERROR)
        made.end(end * 1000)

    def _span_id(self, tenant: str, run_id: str, key: str | int) -> int:
        return int(digest([self._namespace, tenant, run_id, key])[:16], 16)
