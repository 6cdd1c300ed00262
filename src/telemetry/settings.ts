/** The standard `OTEL_*` settings. The library reads a wrong one as its default, so those that matter are checked. */
import { z } from 'zod';
import { validate } from '../api/validate.ts';

export interface TelemetrySettings {
  hasMetrics: boolean;
  /** Absent while tracing is off. */
  tracing?: {
    exporter: 'console' | 'http/protobuf' | 'http/json';
    /** All the `OTEL_*` variables. */
    variables: Record<string, string>;
  };
}

const SAMPLERS = ['always_on', 'always_off', 'traceidratio'].flatMap((name) => [name, `parentbased_${name}`]);
const RATIO = 'must be a number from 0 to 1, such as 0.1';

const endpoint = z.url({ protocol: /^https?$/, error: 'must be an http or https URL, such as http://collector:4318' });
const protocol = z.enum(
  ['http/protobuf', 'http/json'],
  'must be "http/protobuf" or "http/json". For gRPC, send to the HTTP port of the same collector, usually 4318',
);

const tracingVariables = z.object({
  OTEL_TRACES_EXPORTER: z.enum(['otlp', 'console'], 'must be "otlp", "console" or "none"').optional(),
  OTEL_EXPORTER_OTLP_ENDPOINT: endpoint.optional(),
  OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: endpoint.optional(),
  OTEL_TRACES_SAMPLER: z.enum(SAMPLERS).optional(),
});
const ratioVariable = z.object({
  OTEL_TRACES_SAMPLER_ARG: z.coerce.number(RATIO).min(0, RATIO).max(1, RATIO).optional(),
});

/** `given` holds the `OTEL_*` variables that are set. */
export function readTelemetrySettings(given: Record<string, string>): TelemetrySettings {
  const variables = { ...given };
  for (const [name, value] of Object.entries(given)) {
    if (/_(EXPORTER|PROTOCOL|SAMPLER|DISABLED)$/.test(name)) variables[name] = value.toLowerCase();
  }
  const hasMetrics = variables.OTEL_METRICS_EXPORTER !== 'none';
  const { OTEL_TRACES_EXPORTER: exporter, OTEL_SDK_DISABLED: disabled } = variables;
  const isAskedFor = exporter ?? variables.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT ?? variables.OTEL_EXPORTER_OTLP_ENDPOINT;
  if (!isAskedFor || exporter === 'none' || disabled === 'true') return { hasMetrics };

  validate(tracingVariables, variables);
  if (variables.OTEL_TRACES_SAMPLER?.endsWith('ratio')) validate(ratioVariable, variables);
  if (exporter === 'console') return { hasMetrics, tracing: { exporter, variables } };

  const name = `OTEL_EXPORTER_OTLP_${variables.OTEL_EXPORTER_OTLP_TRACES_PROTOCOL ? 'TRACES_' : ''}PROTOCOL`;
  const chosen = validate(z.object({ [name]: protocol.optional() }), variables)[name];
  return { hasMetrics, tracing: { exporter: chosen ?? 'http/protobuf', variables } };
}
