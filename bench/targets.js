import { CONTESTANTS } from './contestants/index.js';
import { median } from './lib/stats.js';

const ofKind = (...kinds) => Object.keys(CONTESTANTS).filter((name) => kinds.includes(CONTESTANTS[name].kind));

/** `rounds` is a list of `{contestant: {inFlight: measurement}}`. Each ratio is taken within a round. */
export function targetsFor(rounds, serviceMegabytes) {
  const ratio = (name, others, best) => {
    const ratios = rounds.map((round) => best(round, [name]) / best(round, others));
    // With a side missing the ratio is infinite, zero or not a number.
    return ratios.every((value) => value > 0) ? median(ratios) : Number.NaN;
  };
  const measured = (round, names) => names.flatMap((name) => round[name] ?? []);
  // Every contestant is taken at the level that suits it best.
  const throughput = (round, names) =>
    Math.max(0, ...measured(round, names).flatMap((levels) => Object.values(levels).map((at) => at.perSecond)));
  const latency = (round, names) => Math.min(...measured(round, names).map((levels) => levels[1]?.medianMs));
  const faster = (what, name, others, atLeast) => ({
    what,
    value: ratio(name, others, throughput),
    unit: '×',
    atLeast,
  });

  const dispatching = ofKind('dispatching');
  return [
    faster('Throughput against the fastest dispatching peer', 'shiftline', dispatching, 3.5),
    faster('Throughput against the fastest peer in any mode', 'shiftline', ofKind('dispatching', 'in-process'), 1.25),
    {
      what: 'Median at 1 in flight against the fastest dispatching peer',
      value: ratio('shiftline', dispatching, latency),
      unit: '×',
      atMost: 1 / 3,
    },
    faster('A plain consumer against the fastest dispatching peer', 'shiftline-plain', dispatching, 1.5),
    faster('The same on fetch', 'shiftline-fetch', dispatching, 1.5),
    faster('The SDK against the hand-tuned worker', 'shiftline-sdk', ['shiftline'], 1),
    faster('An on: "done" plan against shifts', 'shiftline-done', ['shiftline'], 0.85),
    { what: "The service's peak resident memory", value: serviceMegabytes, unit: ' MB', atMost: 250 },
  ];
}
