/** Random programs, run once as plain JavaScript and once as a built plan. */
import fc from 'fast-check';
import { defineTask, eq, lt, orElse, plan, plus } from '../../src/sdk/builder/index.ts';
import { createTestKit } from '../../src/sdk/testing/index.ts';

const { block: programs } = fc.letrec((tie) => ({
  block: fc.array(tie('statement'), { maxLength: 3 }),
  statement: fc.oneof(
    { maxDepth: 3, depthSize: 'medium' },
    fc.record({ kind: fc.constantFrom('step', 'step', 'wait', 'optional') }),
    fc.record({
      kind: fc.constant('switch'),
      holds: fc.tuple(fc.boolean(), fc.boolean()),
      blocks: fc.tuple(tie('block'), tie('block'), tie('block')),
    }),
    fc.record({ kind: fc.constantFrom('loop', 'recover', 'timeout'), blocks: fc.tuple(tie('block')) }),
    fc.record({ kind: fc.constant('parallel'), blocks: fc.tuple(tie('block'), tie('block')) }),
  ),
}));

const increment = defineTask({ queue: 'q', address: 'increment' });
const broken = defineTask({ queue: 'q', address: 'broken', retry: { maxAttempts: 1 } });

/** Each step adds one to the step before it in its block or around it, so a stale or lost result shows. */
function build(flow, block, path, previous) {
  for (const [index, { kind, holds, blocks }] of block.entries()) {
    const [name, before] = [`${path}x${index}`, previous];
    const inner =
      (at, from = before) =>
      (branch) =>
        build(branch, blocks[at], `${name}y${at}`, from);
    const guard =
      (at) =>
      ({ params }) =>
        eq(params.yes[at], holds[at]);
    if (kind === 'step') {
      flow = flow.step(name, increment, ({ results }) => (before ? plus(orElse(results[before], -100), 1) : 0));
      previous = name;
    } else if (kind === 'wait') flow = flow.wait(name, '1h');
    else if (kind === 'optional') flow = flow.step(name, broken, () => 0).optional();
    else if (kind === 'switch')
      flow = flow.switch(name).case(guard(0), inner(0)).case(guard(1), inner(1)).otherwise(inner(2));
    else if (kind === 'loop') flow = flow.doWhile(name, inner(0, name), ({ results }) => lt(results[name], 2));
    else if (kind === 'recover') flow = flow.step(name, broken, () => 0).recover(inner(0));
    else if (kind === 'timeout') flow = flow.signal(name, { key: 'never' }).orAfter('1m', inner(0));
    else flow = flow.parallel(name, { left: inner(0), right: inner(1) });
  }
  return flow;
}

function interpret(block, path, value, calls) {
  for (const [index, { kind, holds, blocks }] of block.entries()) {
    const name = `${path}x${index}`;
    const inner = (at, from = value) => interpret(blocks[at], `${name}y${at}`, from, calls);
    if (kind === 'step') calls.push(`${name}=${++value}`);
    else if (kind === 'switch') inner([...holds, true].indexOf(true));
    else if (kind === 'loop') for (const round of [0, 1]) inner(0, round);
    else for (const at of blocks?.keys() ?? []) inner(at);
  }
  return calls;
}

test('any nesting of parts does what it says, and draws no warning', async () => {
  const handlers = [increment.handle((value) => value), broken.handle(() => Promise.reject(new Error('broken')))];
  const property = fc.asyncProperty(programs, async (program) => {
    const built = build(plan('random'), program, 's');
    const kit = createTestKit({ plans: [built], handlers });
    expect(kit.warnings).toEqual([]);
    const { phase, calls } = await kit.run(built, { yes: [true, true] });
    const made = calls.filter((call) => call.addressName === 'increment').map(({ name, input }) => `${name}=${input}`);
    expect([phase, made.sort()]).toEqual(['completed', interpret(program, 's', -1, []).sort()]);
  });
  await fc.assert(property, { seed: 4, numRuns: 80 });
});
