/** SIMULATION_CASES=100000 SIMULATION_SEED=7 npm test -- simulation */
import fc from 'fast-check';
import { outlines } from './simulation/plans.ts';
import { events, simulate } from './simulation/run.ts';

const numRuns = Number(process.env.SIMULATION_CASES ?? 600);
const seed = Number(process.env.SIMULATION_SEED ?? 1);

test(`the invariants hold for ${numRuns} generated plans, from seed ${seed}`, () => {
  const seen = new Map();
  const holds = fc.property(outlines, events, (outlines, events) => simulate(outlines, events, seen));
  fc.assert(holds, { numRuns, seed, includeErrorInReport: true });

  if (process.env.SIMULATION_CASES) console.info(Object.fromEntries(seen));
  const phases = ['completed', 'failed', 'cancelled', 'compensating', 'stuck', 'paused'];
  const causes = ['shift', 'done', 'on failed', 'timer', 'signal', 'force'];
  const rarities = [
    'claim',
    'repeat',
    'undo',
    'success after its undo',
    'completed child undone',
    'child resumed',
    'commit',
  ];
  expect([...phases, ...causes, ...rarities].filter((what) => !seen.has(what))).toEqual([]);
});
