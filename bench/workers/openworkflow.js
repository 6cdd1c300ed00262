// An OpenWorkflow process, which serves the workflow over HTTP and works on it. Its own loops sleep 50 ms or more when
// they find no run, and a second between looks at a result. Neither can be set, so both are driven from here.
import { setTimeout as delay } from 'node:timers/promises';
import { OpenWorkflow } from 'openworkflow';
import { BackendPostgres } from 'openworkflow/postgres';
import { runSteps, work } from '../lib/workload.js';
import { answerRequests, serveRuns, settings } from './parent.js';

const backend = await BackendPostgres.connect(settings.databaseUrl);
const openWorkflow = new OpenWorkflow({ backend });
/** What to call when a run's last step is over, by the run's number. Its result is not looked for before that. */
const finishing = new Map();
let inFlight = 0;
let working;

const workflow = openWorkflow.defineWorkflow({ name: 'run' }, async ({ input, step }) => {
  const output = await runSteps(input, (name, data) => step.run({ name }, () => work(name, data)));
  finishing.get(input.run)?.();
  return output;
});

async function keepWorking() {
  // Each free slot costs a query at every tick, so there are fewer slots than runs.
  const worker = openWorkflow.newWorker({ concurrency: Math.ceil(inFlight / 4) });
  while (inFlight > 0) if ((await worker.tick()) === 0) await delay(1);
}

answerRequests(async (request) => {
  ({ inFlight } = request);
  if (inFlight > 0) working = keepWorking();
  else await working;
});

await serveRuns(async (input) => {
  const lastStep = new Promise((resolve) => finishing.set(input.run, resolve));
  const { workflowRun } = await workflow.run(input);
  await lastStep;
  finishing.delete(input.run);
  for (;;) {
    await delay(1);
    const { status, output } = await backend.getWorkflowRun({ workflowRunId: workflowRun.id });
    if (status !== 'running') return output;
  }
});
