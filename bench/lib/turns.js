import { measure } from './load.js';

/** Warms up each of `{name: workload}`, then measures them in turns. Gives `{name: measurements}`. */
export async function inTurns({ rounds, seconds, warmUp }, workloads, inFlight) {
  const sides = Object.entries(workloads).map(([name, workload]) => ({ name, workload, turns: [] }));
  for (const { workload } of sides) await measure(workload, inFlight, warmUp);
  // The differences are small beside the drift, so this takes more turns than the comparison does.
  for (let round = 0; round < rounds * 3; round++) {
    for (const { workload, turns } of round % 2 ? sides.toReversed() : sides) {
      turns.push(await measure(workload, inFlight, seconds));
    }
  }
  return Object.fromEntries(sides.map(({ name, turns }) => [name, turns]));
}
