import type { Express } from 'express';
import { requireAnyOf } from '../app/access.ts';
import { Refusal } from '../common/errors.ts';
import type { Metrics } from '../telemetry/metrics.ts';
import type { Access } from './access.ts';

export function mountMetrics(router: Express, metrics: Metrics | undefined, access: Access): void {
  router.get('/metrics', async (request, response) => {
    requireAnyOf(await access.identify(request.headers), ['read']);
    if (!metrics) throw new Refusal('NOT_FOUND', 'Metrics are off, because OTEL_METRICS_EXPORTER is "none".');
    const { contentType, text } = await metrics.scrape();
    response.writeHead(200, { 'Content-Type': contentType }).end(text);
  });
}
