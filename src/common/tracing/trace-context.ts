/** W3C trace context as plain JSON, so that it can be stored, and passed on where no tracing library is loaded. */

export type TraceContext = {
  traceparent: string;
  tracestate?: string;
};

const TRACEPARENT = /^(?!ff)([0-9a-f]{2})-(?!0{32})([0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2})(-.*)?$/;
/** The standard asks that 512 characters be passed on. */
const TRACESTATE = /^[ -~]{1,512}$/;
const SAMPLED = 1;

/** Reads headers. By the standard, a malformed value is ignored, and a later version is read as version 00. */
export function readTraceContext({ traceparent, tracestate }: Record<string, unknown> = {}): TraceContext | undefined {
  if (typeof traceparent !== 'string') return undefined;
  const [, version, fields, more] = TRACEPARENT.exec(traceparent) ?? [];
  if (!fields || (more && version === '00')) return undefined;
  const hasState = typeof tracestate === 'string' && TRACESTATE.test(tracestate);
  return { traceparent: `00-${fields}`, ...(hasState && { tracestate }) };
}

export function idsOf({ traceparent }: TraceContext) {
  const traceFlags = Number.parseInt(traceparent.slice(53), 16);
  return { traceId: traceparent.slice(3, 35), spanId: traceparent.slice(36, 52), traceFlags };
}

export function isSampled(trace: TraceContext | null | undefined): trace is TraceContext {
  return !!trace && (idsOf(trace).traceFlags & SAMPLED) !== 0;
}
