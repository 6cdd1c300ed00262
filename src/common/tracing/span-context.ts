/** Converts between a stored trace context and OpenTelemetry's own. */
import { type Context, createTraceState, ROOT_CONTEXT, type SpanContext, trace } from '@opentelemetry/api';
import { merge } from '../json/merge.ts';
import { idsOf, type TraceContext } from './trace-context.ts';

export function spanContextOf(given: TraceContext): SpanContext {
  const traceState = given.tracestate === undefined ? undefined : createTraceState(given.tracestate);
  return merge(idsOf(given), { traceState, isRemote: true });
}

/** The context in which a span becomes the child of `parent`, or the root of a new trace. */
export function under(parent: TraceContext | null | undefined): Context {
  return parent ? trace.setSpanContext(ROOT_CONTEXT, spanContextOf(parent)) : ROOT_CONTEXT;
}

export function traceContextOf({ traceId, spanId, traceFlags, traceState }: SpanContext): TraceContext {
  const traceparent = `00-${traceId}-${spanId}-${traceFlags.toString(16).padStart(2, '0')}`;
  const tracestate = traceState?.serialize();
  return tracestate ? { traceparent, tracestate } : { traceparent };
}

/** The trace context of the active span, if the program has set up tracing. */
export function activeTraceContext(): TraceContext | undefined {
  const active = trace.getActiveSpan()?.spanContext();
  return active && trace.isSpanContextValid(active) ? traceContextOf(active) : undefined;
}
