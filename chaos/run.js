// One run: load, the faults one after another, and the time that work takes to resume after each.
import { setTimeout as sleep } from 'node:timers/promises';
import { eventually } from '../test/support/eventually.js';
import { deal } from './deal.js';
import { explainDelay, noteWaiting } from './delays.js';
import { countLeftovers } from './evidence.js';
import { FAULTS } from './faults.js';
import { FINDINGS } from './findings.js';

const RESUME_MS = 10_000;
/** A pipeline that has not ended this long after the last fault is stranded. */
const PATIENCE_MS = 30_000;
/** When to note what is still waiting, in case it takes too long. */
const NOTE_AFTER_MS = 0.8 * RESUME_MS;
const BETWEEN_FAULTS_MS = 500;

export const seconds = (ms) => (ms === Infinity ? 'never' : `${(ms / 1000).toFixed(1)} s`);

/** How long until everything that is under way now has ended, and a new pipeline of each plan on each replica too. */
async function timeToFinish(load, replicas) {
  const startedAt = performance.now();
  for (const { url } of replicas) load.probe(url);
  let last = 'nothing';
  const jobs = [...load.underWay].map(([job, ending]) => ending.then(() => (last = job.planName)));
  const hasFinished = await Promise.race([Promise.all(jobs), sleep(PATIENCE_MS, false)]);
  return { resumeMs: hasFinished ? performance.now() - startedAt : Infinity, last };
}

/** Returns the faults with their times, the findings about those, and whether the run reached its size in time. */
export async function runFaults(cluster, load, options) {
  const { replicas, consumers, database } = cluster;
  const deadline = performance.now() + options.minutes * 60_000;
  const faults = [];
  const findings = [];
  let isMoving = true;
  const mayGoOn = () => isMoving && performance.now() < deadline;

  await load.registerPlans();
  load.start(options.rate);
  await timeToFinish(load, replicas);

  for (const { kind, pick, hold } of deal(options.only, options.faults, options.seed)) {
    if (!mayGoOn()) break;
    await sleep(BETWEEN_FAULTS_MS);
    const startedAt = Date.now();
    const outcome = await FAULTS[kind]({ cluster, load, pick, hold });
    const endedAt = Date.now();
    let waiting;
    const timer = setTimeout(() => (waiting = noteWaiting(cluster)), NOTE_AFTER_MS);
    const [{ resumeMs, last }] = await Promise.all([timeToFinish(load, replicas), outcome?.meanwhile?.()]);
    clearTimeout(timer);
    // Before the repair, since a part that starts again begins a new log.
    const explanation = resumeMs > RESUME_MS && explainDelay(cluster, { startedAt, endedAt }, await waiting);
    await outcome?.afterwards?.();
    await database.inStep();

    isMoving = resumeMs < Infinity;
    const resumed = isMoving ? `resumed in ${seconds(resumeMs)} (last: ${last})` : 'work did not resume';
    const number = faults.push({ kind, resumeMs });
    console.log(
      `${String(number).padStart(3)} ${kind.padEnd(29)} ${seconds(endedAt - startedAt).padStart(6)}, ${resumed}; ${load.pipelines} pipelines`,
    );
    if (explanation) {
      console.log(explanation);
      findings.push({ kind: FINDINGS.slow, subject: `fault ${number}, ${kind}`, detail: resumed });
    }
    const crashed = [...replicas, ...consumers].find((part) => !part.isRunning());
    if (crashed) throw new Error(`${crashed.name} has crashed:\n${crashed.logs().slice(-4000)}`);
  }

  while (mayGoOn() && load.pipelines < options.pipelines) await sleep(100);
  load.stop();
  await timeToFinish(load, replicas);
  // Outbox messages may outlive their pipelines by a lease. Those that stay are the checker's to report.
  const isTidy = async () => Object.values(await countLeftovers(database.primary.url)).every((count) => count === 0);
  await eventually(isTidy, { timeout: RESUME_MS, interval: 250 }).catch(() => {});
  return { faults, findings, isComplete: faults.length === options.faults && load.pipelines >= options.pipelines };
}
