/** Metrics and tracing. Neither's code is loaded while it is off. */
import type { Logger } from 'winston';
import type { Broker } from '../broker/index.ts';
import type { Database } from '../store/database/index.ts';
import type { Metrics } from './metrics.ts';
import type { TelemetrySettings } from './settings.ts';
import type { Tracing } from './tracing.ts';

export interface Telemetry {
  metrics: Metrics | undefined;
  tracing: Tracing | undefined;
  /** Exports the spans and metrics that are still buffered. */
  close(): Promise<void>;
}

export async function startTelemetry(
  settings: TelemetrySettings,
  { database, broker, logger }: { database: Database; broker: Broker | undefined; logger: Logger },
): Promise<Telemetry> {
  const metrics = settings.hasMetrics ? new (await import('./metrics.ts')).Metrics(database, broker) : undefined;
  const exports =
    settings.exports && (await (await import('./exports/index.ts')).startExports(settings.exports, metrics, logger));
  return { metrics, tracing: exports?.tracing, close: async () => void (await exports?.close()) };
}
