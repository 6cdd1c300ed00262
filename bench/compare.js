// The three-step workload on every chosen contestant, in interleaved rounds.
import { CONTESTANTS } from './contestants/index.js';
import { measure } from './lib/load.js';
import { figure, printCpu, printTable, printTargets } from './lib/print.js';
import { median } from './lib/stats.js';
import { peakMegabytes } from './lib/usage.js';
import { targetsFor } from './targets.js';

async function playRound(entrants, number, { inFlight, rounds, seconds }) {
  const round = {};
  // Each round starts elsewhere in the list, so that drift during a round favours nobody.
  const first = Math.floor((number * entrants.length) / rounds);
  for (const [name, contestant] of [...entrants.slice(first), ...entrants.slice(0, first)]) {
    round[name] = {};
    for (const level of inFlight) {
      round[name][level] = await measure(contestant, level, level === 1 ? seconds / 2 : seconds);
    }
    const rates = inFlight.map((level) => `${figure(round[name][level].perSecond)}/s at ${level}`);
    console.error(`Round ${number + 1}, ${name}: ${rates.join(', ')}`);
  }
  return round;
}

function printMedians(rounds, { only, inFlight }) {
  const medianOf = (name, level, pick) => median(rounds.map((round) => pick(round[name][level])));
  const columns = (name, level) => [
    [`runs/s at ${level}`, medianOf(name, level, (at) => at.perSecond)],
    [`ms at ${level}`, medianOf(name, level, (at) => at.medianMs)],
  ];
  const top = Math.max(...inFlight);
  printTable(
    `Throughput and median latency, as medians of ${rounds.length} round(s)`,
    only.map((name) => ({
      '': name,
      ...Object.fromEntries(inFlight.flatMap((level) => columns(name, level))),
      [`p99 ms at ${top}`]: medianOf(name, top, (at) => at.p99Ms),
    })),
  );

  const cpuOf = (name) =>
    Object.keys(rounds[0][name][top].cpuPerRun).map((part) => [part, medianOf(name, top, (at) => at.cpuPerRun[part])]);
  printCpu(
    `CPU µs per run, at ${top} in flight`,
    Object.fromEntries(only.map((name) => [name, Object.fromEntries(cpuOf(name))])),
  );
}

export async function compare(sitting) {
  const { options } = sitting;
  const entrants = [];
  for (const name of options.only) {
    console.error(`Warming up ${name}`);
    const contestant = await CONTESTANTS[name].start(sitting);
    await measure(contestant, Math.max(...options.inFlight), options.warmUp);
    entrants.push([name, contestant]);
  }

  const rounds = [];
  while (rounds.length < options.rounds) rounds.push(await playRound(entrants, rounds.length, options));

  printMedians(rounds, options);
  const [, ours] = entrants.find(([name]) => CONTESTANTS[name].kind === 'shiftline') ?? [];
  printTargets(targetsFor(rounds, ours && peakMegabytes(ours.pids.service)));
}
