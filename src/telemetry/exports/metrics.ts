/** Pushes prom-client's metrics through OpenTelemetry under the same names, so that nothing needs a second counter. */
import { type Attributes, type HrTime, ValueType } from '@opentelemetry/api';
import { millisToHrTime } from '@opentelemetry/core';
import type { Resource } from '@opentelemetry/resources';
import {
  AggregationTemporality,
  ConsoleMetricExporter,
  DataPointType,
  MeterProvider,
  type MetricData,
  type MetricProducer,
  PeriodicExportingMetricReader,
} from '@opentelemetry/sdk-metrics';
import type { Family, Metrics } from '../metrics.ts';
import type { ExportSettings } from '../settings.ts';

const EXPORTERS = {
  console: async () => new ConsoleMetricExporter(),
  'http/json': async () => new (await import('@opentelemetry/exporter-metrics-otlp-http')).OTLPMetricExporter(),
  'http/protobuf': async () => new (await import('@opentelemetry/exporter-metrics-otlp-proto')).OTLPMetricExporter(),
};

export async function exportMetrics(source: Metrics, settings: ExportSettings, resource: Resource) {
  const producer: MetricProducer = {
    async collect() {
      const families = (await source.read()).filter(({ values }) => values.length > 0);
      const times = { startTime: millisToHrTime(performance.timeOrigin), endTime: millisToHrTime(Date.now()) };
      const metrics = families.map((family) => translate(family, times));
      return { resourceMetrics: { resource, scopeMetrics: [{ scope: { name: 'shiftline' }, metrics }] }, errors: [] };
    },
  };
  const options = { ...settings.metricTimes, metricProducers: [producer] };
  const exporters = await Promise.all(settings.metrics.map((name) => EXPORTERS[name]()));
  const readers = exporters.map((exporter) => new PeriodicExportingMetricReader({ ...options, exporter }));
  return new MeterProvider({ resource, readers });
}

function translate({ name, help, type, values }: Family, times: { startTime: HrTime; endTime: HrTime }): MetricData {
  const head = {
    descriptor: { name, description: help, unit: '', valueType: ValueType.DOUBLE },
    aggregationTemporality: AggregationTemporality.CUMULATIVE,
  };
  if (type === 'histogram') {
    const dataPoints = [...histogramsOf(values)].map((point) => ({ ...times, ...point }));
    return { ...head, dataPointType: DataPointType.HISTOGRAM, dataPoints };
  }
  const dataPoints = values.map(({ labels, value }) => ({ ...times, attributes: labels, value }));
  return type === 'counter'
    ? { ...head, dataPointType: DataPointType.SUM, isMonotonic: true, dataPoints }
    : { ...head, dataPointType: DataPointType.GAUGE, dataPoints };
}

/** Each series comes as its buckets, which count all values up to their bound, then its sum, then its count. */
function* histogramsOf(values: Family['values']) {
  let buckets = { boundaries: [] as number[], counts: [] as number[] };
  let count = 0;
  for (const { metricName, labels, value } of values) {
    if (metricName?.endsWith('_bucket')) {
      if (typeof labels.le === 'number') buckets.boundaries.push(labels.le);
      buckets.counts.push(value - count);
      count = value;
    } else if (metricName?.endsWith('_sum')) {
      yield { attributes: labels as Attributes, value: { buckets, sum: value, count } };
      buckets = { boundaries: [], counts: [] };
      count = 0;
    }
  }
}
