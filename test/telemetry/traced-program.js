// A user's program with OpenTelemetry set up: a consumer, and a client that starts one pipeline inside a span.
import { trace } from '@opentelemetry/api';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { BatchSpanProcessor, NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import { createClient } from 'shiftline/client';
import { startConsumer } from 'shiftline/consumer';

const { collector, url, amqpUrl, queue, init } = JSON.parse(process.argv[2]);
const exporter = new OTLPTraceExporter({ url: `${collector}/v1/traces` });
new NodeTracerProvider({ spanProcessors: [new BatchSpanProcessor(exporter, { scheduledDelayMillis: 20 })] }).register();
const tracer = trace.getTracer('shop');

function charge({ card }, { attempt }) {
  if (attempt === 1) throw new Error(`Card ${card} was declined`);
  tracer.startSpan('bank').end();
  return { note: `Paid with ${card}`, apiKey: 'canary-key' };
}
await startConsumer({ url, amqpUrl, handlers: { [queue]: { charge, receipt: () => 'canary-receipt' } } });
await tracer.startActiveSpan('checkout', async (span) => {
  await createClient({ url }).initPipeline(init);
  span.end();
});
