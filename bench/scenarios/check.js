// `POST /plan/check` on plans of 1,000 states.
import { printTable, printTargets } from '../lib/print.js';
import { startService } from '../lib/service.js';
import { median } from '../lib/stats.js';
import { metered } from '../lib/usage.js';

const STATES = 1000;
const REPEATS = 5;

const state = (index) => (index === 0 ? 'INIT' : `S${index}`);
const step = (from, to, more) => ({
  fromState: state(from),
  stateName: state(to),
  on: 'done',
  set: { [`p${to}`]: to },
  itemActions: [{ name: `r${to}`, queueName: 'work', addressName: 'step', input: from ? `\${results.r${from}}` : 0 }],
  ...more,
});
const eachState = (itemsFrom) => Array.from({ length: STATES - 1 }, (_, index) => itemsFrom(index)).flat();
const branch = (from, to) =>
  from > 0 && to > 0 && to < STATES ? [step(from, to, { when: `results.r${from} == ${to}` })] : [];

const SHAPES = {
  'a line': eachState((index) => step(index, index + 1)),
  branching: eachState((index) => [...branch(index, index + 2), ...branch(index, index + 7), step(index, index + 1)]),
  'branching, with loops': eachState((index) => [
    ...branch(index, index + 2),
    ...branch(index, index - 5),
    step(index, index + 1),
  ]),
};

export default async function check(sitting) {
  const service = await startService(sitting);
  const rows = [];
  for (const [shape, items] of Object.entries(SHAPES)) {
    const times = [];
    while (times.length < REPEATS) {
      const { value, ms } = await metered({}, () =>
        service.post('/plan/check', { name: 'big', planDefinition: { items } }),
      );
      const [finding] = [...value.errors, ...value.warnings];
      if (finding) throw new Error(`The plan "${shape}" should pass: ${finding.message}`);
      times.push(ms);
    }
    rows.push({ shape, items: items.length, 'first ms': times[0], 'median ms': median(times) });
  }
  printTable('Checking 1,000 states', rows);
  printTargets(
    rows.map((row) => ({ what: `Checking ${row.shape}`, value: row['median ms'], unit: ' ms', atMost: 200 })),
  );
}
