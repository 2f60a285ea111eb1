"""Opt-in export of the SDK's spans over OTLP."""

from collections.abc import Sequence

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExportResult

_SDK_SCOPE_NAME = "mcp-python-sdk"
_EXPORT_TIMEOUT_SECONDS = 1.5
"""Per batch, so that an unreachable collector cannot exceed the shutdown timeout."""


def export_traces(collector: str, service: str, version: str) -> None:
    """Install a tracer provider that exports to `collector` and flushes at exit."""
    url = collector.rstrip("/").removesuffix("/v1/traces") + "/v1/traces"
    resource = Resource.create({"service.name": service, "service.version": version})
    provider = TracerProvider(resource=resource)
    provider.add_span_processor(BatchSpanProcessor(_Exporter(url, timeout=_EXPORT_TIMEOUT_SECONDS)))
    trace.set_tracer_provider(provider)


class _Exporter(OTLPSpanExporter):
    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        # Other libraries also emit spans once a provider exists, and record URLs and queries.
        sdk_spans = [
            s
            for s in spans
            if s.instrumentation_scope and s.instrumentation_scope.name == _SDK_SCOPE_NAME
        ]
        return super().export([_strip_messages(span) for span in sdk_spans])


def _strip_messages(span: ReadableSpan) -> ReadableSpan:
    """Copy `span` without its status description and events, which can quote arguments."""
    return ReadableSpan(
        name=span.name,
        context=span.context,
        parent=span.parent,
        resource=span.resource,
        attributes=span.attributes,
        kind=span.kind,
        status=trace.Status(span.status.status_code),
        start_time=span.start_time,
        end_time=span.end_time,
        instrumentation_scope=span.instrumentation_scope,
    )
