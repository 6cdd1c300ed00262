import { median, quantile, sum } from './stats.js';
import { cpuPer, metered } from './usage.js';
import { checkOutput, inputFor } from './workload.js';

// Runs that start this early meet an empty system and new connections, and are not counted.
const SETTLE_MS = 200;

let lastRun = 0;

/** Keeps `inFlight` lanes busy, one run after another, and gives each lane's counted latencies. */
async function drive(run, inFlight, seconds) {
  const from = performance.now() + SETTLE_MS;
  const until = from + seconds * 1000;
  let counting = inFlight;
  let finished = 0;

  async function timedRun() {
    const input = inputFor(++lastRun);
    const start = performance.now();
    const output = await run(input);
    const ms = performance.now() - start;
    checkOutput(input, output);
    finished++;
    return ms;
  }

  async function lane() {
    const latencies = [];
    while (performance.now() < from) await timedRun();
    do latencies.push(await timedRun());
    while (performance.now() < until);
    counting--;
    // The other lanes' last counted runs must meet the full load too.
    while (counting > 0) await timedRun();
    return latencies;
  }

  const lanes = await Promise.all(Array.from({ length: inFlight }, lane));
  return { lanes, finished };
}

/** One measurement of a started contestant. */
export async function measure(contestant, inFlight, seconds) {
  await contestant.prepare?.(inFlight);
  const { value, cpu } = await metered(contestant.pids, () => drive(contestant.run, inFlight, seconds));
  await contestant.rest?.();
  const latencies = value.lanes.flat();
  return {
    // Whole runs over the time they took, lane by lane: a fixed window would miscount runs that end in waves.
    perSecond: sum(value.lanes.map((lane) => (lane.length * 1000) / sum(lane))),
    medianMs: median(latencies),
    p99Ms: quantile(latencies, 0.99),
    cpuPerRun: cpuPer(cpu, value.finished),
  };
}
