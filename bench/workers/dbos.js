// A DBOS process. As `steps` it works the queue; as `calls` or `inline` it serves the workflow over HTTP.
import { DBOS } from '@dbos-inc/dbos-sdk';
import { runSteps, work } from '../lib/workload.js';
import { answerRequests, ready, serveRuns, settings } from './parent.js';

const { role, databaseUrl } = settings;
const QUEUE = 'steps';
let pollingIntervalMs;

const queuedStep = DBOS.registerWorkflow(async (step, data) => work(step, data), { name: 'step' });

async function throughQueue(step, data) {
  const handle = await DBOS.startWorkflow(queuedStep, { queueName: QUEUE })(step, data);
  return handle.getResult({ pollingIntervalMs });
}

const inProcess = (step, data) => DBOS.runStep(async () => work(step, data), { name: step });

const workflow = DBOS.registerWorkflow((input) => runSteps(input, role === 'inline' ? inProcess : throughQueue), {
  name: 'run',
});

DBOS.setConfig({
  name: 'bench',
  applicationVersion: '1',
  executorID: role,
  systemDatabaseUrl: databaseUrl,
  systemDatabasePoolSize: 20,
  listenQueues: role === 'steps' ? [QUEUE] : [],
  logLevel: 'error',
});

if (role === 'steps') {
  // Launched for each measurement, so that it takes up the new interval at once and does not poll in others' turns.
  answerRequests(({ working }) => (working ? DBOS.launch() : DBOS.shutdown()));
  ready();
} else {
  await DBOS.launch();
  answerRequests(async (request) => {
    pollingIntervalMs = request.pollingIntervalMs;
    await DBOS.registerQueue(QUEUE, { minPollingIntervalMs: pollingIntervalMs, onConflict: 'always_update' });
  });
  await serveRuns(workflow);
}
