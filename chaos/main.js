import { cpus } from 'node:os';
import { join } from 'node:path';
import { cleanUp, tempDirectory } from '../test/support/resources.js';
import { ROOT } from '../test/support/service.js';
import { check } from './check.js';
import { startCluster } from './cluster.js';
import { gatherEvidence } from './evidence.js';
import { FINDINGS } from './findings.js';
import { Load } from './load.js';
import { readOptions } from './options.js';
import { runFaults, seconds } from './run.js';
import { copyWithoutOutboxRecovery } from './sabotage.js';

const EXAMPLES = 5;

async function main(options) {
  console.log(`Seed ${options.seed}, on ${cpus().length} × ${cpus()[0].model}, Node ${process.version}`);
  const root = options.outboxRecovery ? ROOT : copyWithoutOutboxRecovery();
  const cluster = await startCluster(join(root, 'dist/cli/main.js'), tempDirectory('chaos'));
  console.log(`The cluster is up after ${seconds(performance.now())}`);

  const load = new Load(cluster.url);
  const { faults, findings: delays, isComplete } = await runFaults(cluster, load, options);
  const evidence = await gatherEvidence(cluster, load.jobs);
  const findings = [...check(evidence), ...delays];

  const { pipelines, transactions, tasks, runs } = evidence;
  const repeats = runs.length - new Set(runs.map(({ taskId }) => taskId)).size;
  const times = faults.map(({ resumeMs }) => resumeMs).sort((a, b) => a - b);
  console.log(
    `\n${pipelines.length} pipelines, ${transactions.length} transactions, ${tasks.length} tasks, ${repeats} repeated runs`,
  );
  console.log(
    `${faults.length} faults; time to resume: median ${seconds(times[times.length >> 1])}, longest ${seconds(times.at(-1))}`,
  );
  for (const kind of Object.values(FINDINGS)) {
    const found = findings.filter((finding) => finding.kind === kind);
    console.log(`${String(found.length).padStart(7)} ${kind}`);
    for (const { subject, detail } of found.slice(0, EXAMPLES)) console.log(`          ${subject}: ${detail}`);
  }
  if (!isComplete) console.log(`The run stopped short of ${options.pipelines} pipelines and ${options.faults} faults.`);
  const hasPassed = isComplete && findings.length === 0;
  console.log(`${hasPassed ? 'Passed' : 'FAILED'} after ${seconds(performance.now())}`);
  return hasPassed;
}

const options = readOptions();
const interrupted = new Promise((resolve) => {
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => resolve(false));
});
const hasPassed = await Promise.race([main(options).catch(console.error), interrupted]);
await cleanUp();
// Clients of stranded pipelines would wait for ever.
process.exit(hasPassed ? 0 : 1);
