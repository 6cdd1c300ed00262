import { measure } from './load.js';
import { figure, printCpu, printTable } from './print.js';
import { median } from './stats.js';

/** Calls each of `{name: takeTurn}` once in a round, and every other round backwards. Gives `{name: measurements}`. */
export async function alternate({ rounds }, sides) {
  const names = Object.keys(sides);
  const turns = Object.fromEntries(names.map((name) => [name, []]));
  // The differences are small beside the drift, so this takes more turns than the comparison does.
  for (let round = 0; round < rounds * 3; round++) {
    for (const name of round % 2 ? names.toReversed() : names) turns[name].push(await sides[name]());
  }
  return turns;
}

/** Warms up each of `{name: workload}`, then measures them in turns. */
export async function inTurns(options, workloads, inFlight) {
  const sides = {};
  for (const [name, workload] of Object.entries(workloads)) {
    await measure(workload, inFlight, options.warmUp);
    sides[name] = () => measure(workload, inFlight, options.seconds);
  }
  return alternate(options, sides);
}

/** One side's throughput against another's: the median of the ratios within each round. */
export const ratioOf = (turns, base) => median(turns.map(({ perSecond }, round) => perSecond / base[round].perSecond));

/** Prints each side's throughput with its spread, and where its CPU time went. */
export function printTurns(title, sides) {
  const rows = [];
  const cpu = {};
  for (const [name, turns] of Object.entries(sides)) {
    const rates = turns.map(({ perSecond }) => perSecond);
    const range = `${figure(Math.min(...rates))} to ${figure(Math.max(...rates))}`;
    rows.push({ '': name, 'median a second': median(rates), range });
    const medianOf = (part) => [part, median(turns.map(({ cpuPerRun }) => cpuPerRun[part]))];
    cpu[name] = Object.fromEntries(Object.keys(turns[0].cpuPerRun).map(medianOf));
  }
  printTable(title, rows);
  printCpu('CPU µs for each', cpu);
}
