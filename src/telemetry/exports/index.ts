/** Sets up OpenTelemetry's SDK. Nothing is patched or registered globally, and the resource comes from the settings. */
import { setGlobalErrorHandler } from '@opentelemetry/core';
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources';
import type { Logger } from 'winston';
import { within } from '../../common/time/within.ts';
import { sparingWarnings } from '../../common/warnings.ts';
import type { Metrics } from '../metrics.ts';
import type { ExportSettings } from '../settings.ts';

const FLUSH_TIMEOUT_MS = 3000;

export async function startExports(settings: ExportSettings, metrics: Metrics | undefined, logger: Logger) {
  // The SDK reads only the environment, and some of these come from the .env file.
  Object.assign(process.env, settings.variables);
  const warn = sparingWarnings(logger);
  setGlobalErrorHandler((error) => {
    const { message, code } = Object(error);
    warn('Telemetry could not be exported, and is dropped', { reason: String(message || code) });
  });
  const resource = defaultResource()
    .merge(resourceFromAttributes({ 'service.name': 'shiftline', 'service.instance.id': crypto.randomUUID() }))
    .merge(detectResources({ detectors: [envDetector] }));

  const traces =
    settings.traces.length > 0 ? await (await import('./traces.ts')).exportTraces(settings, resource) : undefined;
  const meters =
    metrics && settings.metrics.length > 0
      ? await (await import('./metrics.ts')).exportMetrics(metrics, settings, resource)
      : undefined;
  logger.info('Telemetry is exported', { traces: settings.traces, metrics: settings.metrics });
  return {
    tracing: traces?.tracing,
    close: () => within(FLUSH_TIMEOUT_MS, Promise.allSettled([traces?.provider.shutdown(), meters?.shutdown()])),
  };
}
