// A Temporal worker. As `steps` it runs activities; as `calls` or `inline` it serves that workflow over HTTP.
import { randomUUID } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { Client } from '@temporalio/client';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { work } from '../lib/workload.js';
import { ready, serveRuns, settings } from './parent.js';

const { role, address } = settings;
const SLOTS = 256;
const POLLERS = 16;

const logging = { filter: { core: 'ERROR', other: 'ERROR' } };
Runtime.install({ logger: new DefaultLogger('ERROR'), telemetryOptions: { logging }, shutdownSignals: [] });
const connection = await NativeConnection.connect({ address });
const worker = await Worker.create({
  connection,
  taskQueue: role,
  activities: { work: async (step, data) => work(step, data) },
  workflowsPath: role === 'steps' ? undefined : fileURLToPath(new URL('temporal-workflows.js', import.meta.url)),
  enableNonLocalActivities: role === 'steps',
  // Every run stays cached, so none is replayed.
  maxCachedWorkflows: 2 * SLOTS,
  maxConcurrentWorkflowTaskExecutions: SLOTS,
  maxConcurrentActivityTaskExecutions: SLOTS,
  maxConcurrentLocalActivityExecutions: SLOTS,
  maxConcurrentWorkflowTaskPolls: POLLERS,
  maxConcurrentActivityTaskPolls: POLLERS,
});
const working = worker.run();

if (role === 'steps') ready();
else {
  // On the worker's own connection, a run's first task comes back with its start.
  const { workflow } = new Client({ connection });
  await serveRuns((input) =>
    workflow.execute(role, { taskQueue: role, workflowId: randomUUID(), args: [input], requestEagerStart: true }),
  );
}
await working;
