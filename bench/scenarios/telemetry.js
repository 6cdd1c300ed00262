// The workload with metrics, and with tracing too, in turns with a service that has neither.
import { ok } from 'node:assert';
import { startCollector } from '../../test/support/collector.js';
import { threeSteps } from '../contestants/shiftline.js';
import { measure } from '../lib/load.js';
import { printTable, printTargets } from '../lib/print.js';
import { startService } from '../lib/service.js';
import { median } from '../lib/stats.js';
import { ratioOf } from '../lib/turns.js';

const IN_FLIGHT = 256;

export default async function telemetry(sitting) {
  const { rounds, seconds, warmUp } = sitting.options;
  const collector = await startCollector();
  const settings = {
    Neither: { OTEL_METRICS_EXPORTER: 'none' },
    Metrics: {},
    'Metrics, and tracing at 10%': {
      OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
      OTEL_TRACES_SAMPLER: 'parentbased_traceidratio',
      OTEL_TRACES_SAMPLER_ARG: '0.1',
    },
  };
  const sides = [];
  for (const [name, env] of Object.entries(settings)) {
    const service = await startService(sitting, { env });
    sides.push({ name, url: service.url, workload: await threeSteps(service), turns: [] });
  }

  for (const { workload } of sides) await measure(workload, IN_FLIGHT, warmUp);
  // The differences are small beside the drift, so this takes more turns than the comparison does.
  for (let round = 0; round < rounds * 3; round++) {
    for (const { url, workload, turns } of round % 2 ? sides.toReversed() : sides) {
      const scraped = fetch(`${url}/metrics`).then((response) => response.text());
      turns.push(await measure(workload, IN_FLIGHT, seconds));
      await scraped;
    }
  }
  ok(collector.bodies.length > 0, 'No span was exported');

  printTable(
    `The workload at ${IN_FLIGHT} in flight`,
    sides.map(({ name, turns }) => ({
      '': name,
      'runs/s': median(turns.map(({ perSecond }) => perSecond)),
      'service CPU per run, µs': median(turns.map(({ cpuPerRun }) => cpuPerRun.service)),
    })),
  );
  const [neither, counted, traced] = sides.map(({ turns }) => turns);
  printTargets([
    { what: 'Throughput with metrics', value: ratioOf(counted, neither), unit: '×', atLeast: 0.95 },
    { what: 'Throughput with tracing at 10%', value: ratioOf(traced, counted), unit: '×', atLeast: 0.9 },
  ]);
}
