"""The export of runs as OpenTelemetry spans, over OTLP.

Trace and span ids are derived from the run, so every worker adds to the same trace.
"""

import threading
from collections.abc import Sequence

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
from runkeel.logs import error_fields, log
from runkeel.worker.spans import RUN, Span, span_ended_by

_FLUSH_SECONDS = 3
_SAMPLED = trace.TraceFlags(trace.TraceFlags.SAMPLED)


class _PresetIds(IdGenerator):
    """An id generator that returns the ids last set on it.

    The SDK takes no id as an argument, so they are set here just before a span is started.
    """

    trace_id = 0
    span_id = 0

    def generate_trace_id(self) -> int:
        return self.trace_id

    def generate_span_id(self) -> int:
        return self.span_id


class Tracing(Observer):
    """An observer that exports a span for each committed entry that ends one."""

    def __init__(self, namespace: str, *, content: bool) -> None:
        self._namespace = namespace
        self._content = content
        self._ids = _PresetIds()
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
            log.error("a span could not be made", **error_fields(error))

    def _trace(self, run: Run, entries: Sequence[Observed]) -> None:
        """Export the spans that `entries` end, if the run's trace is sampled."""
        carrier = {"traceparent": run.traceparent} if run.traceparent else {}
        publisher = TraceContextTextMapPropagator().extract(carrier, Context())
        root = run.root_run_id
        publishers_trace_id = trace.get_current_span(publisher).get_span_context().trace_id
        derived_trace_id = int(digest([self._namespace, run.tenant, root])[:32], 16)
        self._ids.trace_id = publishers_trace_id or derived_trace_id
        sampling = self._provider.sampler.should_sample(publisher, self._ids.trace_id, RUN)
        if sampling.decision is Decision.RECORD_AND_SAMPLE:
            for entry, before in entries:
                if span := span_ended_by(run, entry, before, self._content):
                    self._export(run, span, entry.at, self._parent(run, span) or publisher)

    def _parent(self, run: Run, span: Span) -> Context | None:
        """Return the context of the span's parent, or `None` for a root run's own span."""
        if span.key != RUN:
            span_id = self._span_id(run.tenant, run.run_id, span.parent)
        elif run.parent:
            span_id = self._span_id(run.tenant, run.parent.run_id, run.parent.call_id)
        else:
            return None
        parent = trace.SpanContext(
            self._ids.trace_id, span_id, is_remote=False, trace_flags=_SAMPLED
        )
        return trace.set_span_in_context(trace.NonRecordingSpan(parent), Context())

    def _export(self, run: Run, span: Span, end: int, parent: Context) -> None:
        self._ids.span_id = self._span_id(run.tenant, run.run_id, span.key or end)
        run_attributes = {"runkeel.tenant": run.tenant, "runkeel.run_id": run.run_id}
        attributes = span.attributes | run_attributes | {"error.type": span.error}
        exported = self._tracer.start_span(
            span.name,
            context=parent,
            kind=trace.SpanKind.CLIENT if span.remote else trace.SpanKind.INTERNAL,
            attributes={name: value for name, value in attributes.items() if value is not None},
            start_time=span.start * 1000,
        )
        if span.error:
            exported.set_status(trace.StatusCode.ERROR)
        exported.end(end * 1000)

    def _span_id(self, tenant: str, run_id: str, key: str | int) -> int:
        """Return the id that every worker derives for one span of a run."""
        return int(digest([self._namespace, tenant, run_id, key])[:16], 16)
