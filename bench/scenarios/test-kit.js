// The builder and the in-memory kit, in this process. Each figure covers building, checking and running the plan.
import { strictEqual } from 'node:assert';
import { defineTask, lt, plan } from '../../dist/sdk/builder/index.js';
import { createTestKit } from '../../dist/sdk/testing/index.js';
import { printTable, printTargets } from '../lib/print.js';
import { median } from '../lib/stats.js';

const ROUNDS = 5;
const work = defineTask({ queue: 'bench', address: 'work' });
const handlers = [work.handle((input) => input)];
const undoable = (flow, name = 'hold') => flow.step(name, work, () => 1).compensate(work, () => 1);

const expiry = () =>
  undoable(plan('p'))
    .human('review')
    .orAfter('2d', (late) => late.fail('expired'));
const line = (steps) => () => Array.from({ length: steps }, (_, index) => `s${index}`).reduce(undoable, plan('p'));
const loop = (rounds) => () => plan('p').doWhile('round', undoable, ({ results }) => lt(results.round, rounds));
const fanOut = () =>
  plan('p').forEach(
    'each',
    ({ params }) => params.list,
    work,
    ({ item }) => item,
  );

async function time(what, build, phase = 'completed', params = {}) {
  const times = [];
  for (let round = 0; round < ROUNDS; round++) {
    const start = performance.now();
    const run = await createTestKit({ plans: [build()], handlers }).run('p', params);
    times.push(performance.now() - start);
    strictEqual(run.phase, phase);
  }
  return { what, 'first ms': times[0], 'median ms': median(times) };
}

export default async function testKit() {
  const rows = [
    await time('A two-day expiry, undone', expiry, 'failed'),
    await time('100 steps', line(100)),
    await time('1,000 steps', line(1000)),
    await time('A loop of 10,000 rounds', loop(10_000)),
    await time('forEach over 10,000', fanOut, 'completed', { list: Array(10_000).fill(1) }),
  ];
  printTable('The test kit', rows);
  printTargets([{ what: 'A two-day expiry', value: rows[0]['median ms'], unit: ' ms', atMost: 50 }]);
}
