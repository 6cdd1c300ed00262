/** The standard `OTEL_*` settings. OpenTelemetry silently ignores a bad value, so the important ones are checked. */
import { z } from 'zod';
import { validate } from '../api/validate.ts';

export type Exporter = 'console' | 'http/protobuf' | 'http/json';
type Variables = Record<string, string>;

export interface ExportSettings {
  traces: Exporter[];
  metrics: Exporter[];
  metricTimes: { exportIntervalMillis: number; exportTimeoutMillis: number };
  /** All the `OTEL_*` variables. */
  variables: Variables;
}

export interface TelemetrySettings {
  hasMetrics: boolean;
  /** Absent while nothing is sent anywhere. */
  exports?: ExportSettings;
}

const SAMPLERS = ['always_on', 'always_off', 'traceidratio'].flatMap((name) => [name, `parentbased_${name}`]);
const RATIO = 'must be a number from 0 to 1, such as 0.1';
const MILLISECONDS = 'must be a whole number of milliseconds, such as 60000';
const USE_HTTP = 'Send to the HTTP port of the same collector, usually 4318';
const GRPC_PORT = '4317';

const namesIn = (list: string) => [...new Set(list.split(/[\s,]+/).filter(Boolean))];
const ratio = z.coerce.number(RATIO).min(0, RATIO).max(1, RATIO);
const milliseconds = z.coerce.number(MILLISECONDS).pipe(z.int32(MILLISECONDS).positive(MILLISECONDS));
const endpoint = z.url({ protocol: /^https?$/, error: 'must be an http or https URL, such as http://collector:4318' });
const protocol = z.enum(
  ['http/protobuf', 'http/json'],
  `must be "http/protobuf" or "http/json", not gRPC. ${USE_HTTP}`,
);
const propagators = z
  .string()
  .refine((list) => namesIn(list).includes('tracecontext'), 'must include "tracecontext", the only one that is used');

function read<Value>(variables: Variables, name: string, schema: z.ZodType<Value>): Value | undefined {
  return validate(z.object({ [name]: schema.optional() }), variables)[name];
}

/** `given` holds the `OTEL_*` variables that are set. */
export function readTelemetrySettings(given: Variables): TelemetrySettings {
  const variables = { ...given };
  for (const [name, value] of Object.entries(given)) {
    if (/_(EXPORTER|PROTOCOL|SAMPLER|DISABLED|PROPAGATORS|PREFERENCE)$/.test(name))
      variables[name] = value.toLowerCase();
  }
  const hasMetrics = variables.OTEL_METRICS_EXPORTER !== 'none';
  if (variables.OTEL_SDK_DISABLED === 'true') return { hasMetrics };

  read(variables, 'OTEL_CONFIG_FILE', z.never('is not read. Give each setting as an OTEL_ variable of its own'));
  read(
    variables,
    'OTEL_LOGS_EXPORTER',
    z.enum(['none', 'console'], 'must be "none" or "console": logs are only printed'),
  );
  const { OTEL_EXPORTER_OTLP_ENDPOINT: forAll, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: forTraces } = variables;
  const traces = exportersOf(variables, 'TRACES', [], Boolean(forAll ?? forTraces));
  // Metrics are already served at /metrics, so the endpoint for all signals does not by itself turn their export on.
  const metrics = exportersOf(variables, 'METRICS', ['prometheus'], 'OTEL_EXPORTER_OTLP_METRICS_ENDPOINT' in variables);
  if (traces.length + metrics.length === 0) return { hasMetrics };

  if (traces.length > 0) {
    read(variables, 'OTEL_PROPAGATORS', propagators);
    const sampler = read(variables, 'OTEL_TRACES_SAMPLER', z.enum(SAMPLERS));
    if (sampler?.endsWith('ratio')) read(variables, 'OTEL_TRACES_SAMPLER_ARG', ratio);
  }
  if (metrics.length > 0) {
    const cumulative = z.literal('cumulative', 'must be "cumulative". A collector can turn that into deltas');
    read(variables, 'OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE', cumulative);
  }
  const exportIntervalMillis = read(variables, 'OTEL_METRIC_EXPORT_INTERVAL', milliseconds) ?? 60_000;
  const timeout = read(variables, 'OTEL_METRIC_EXPORT_TIMEOUT', milliseconds) ?? 30_000;
  const metricTimes = { exportIntervalMillis, exportTimeoutMillis: Math.min(timeout, exportIntervalMillis) };
  return { hasMetrics, exports: { traces, metrics, metricTimes, variables } };
}

/** `pulled` lists further valid exporter names that need no exporter here, because the data is scraped. */
function exportersOf(variables: Variables, signal: string, pulled: string[], isOtlpImplied: boolean): Exporter[] {
  const known = ['otlp', 'console', ...pulled];
  const list = z
    .string()
    .refine(
      (text) => text === 'none' || namesIn(text).every((name) => known.includes(name)),
      `must be "none", or a list of any of ${known.join(', ')}`,
    );
  const names = namesIn(read(variables, `OTEL_${signal}_EXPORTER`, list) ?? (isOtlpImplied ? 'otlp' : 'none'));
  return names.flatMap((name) =>
    name === 'otlp' ? otlpProtocolOf(variables, signal) : name === 'console' ? name : [],
  );
}

function otlpProtocolOf(variables: Variables, signal: string): Exporter {
  const nameOf = (setting: string) => {
    const own = `OTEL_EXPORTER_OTLP_${signal}_${setting}`;
    return own in variables ? own : `OTEL_EXPORTER_OTLP_${setting}`;
  };
  const chosen = read(variables, nameOf('PROTOCOL'), protocol);
  const url = read(variables, nameOf('ENDPOINT'), endpoint);
  // Many SDKs default to gRPC, so settings that were written for them name its port and no protocol.
  if (!chosen && url && new URL(url).port === GRPC_PORT) {
    const wayOut = `${USE_HTTP}, or set OTEL_EXPORTER_OTLP_PROTOCOL if this one takes HTTP`;
    throw new Error(`${nameOf('ENDPOINT')} names the port of gRPC, which is not offered. ${wayOut}.`);
  }
  return chosen ?? 'http/protobuf';
}
