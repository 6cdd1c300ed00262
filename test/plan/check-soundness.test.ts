/** Generated plans that the checker passes are run on the engine, with every order of events that chance finds. */

import fc from 'fast-check';
import { decide } from '../../src/engine/decide.ts';
import { startPipeline } from '../../src/engine/start.ts';
import { checkPlan } from '../../src/plan/check/index.ts';
import { compilePlan } from '../../src/plan/compile.ts';
import { closedWorld } from '../../src/rehearsal/player.ts';

const RUNS = Number(process.env.CHECK_RUNS ?? 800);
const STATES = ['INIT', 'A', 'B', 'C', 'END'];
const ACTOR = { name: 'test', permissions: ['*'] };

const sometimes = (arbitrary, odds = 3) =>
  fc.oneof({ arbitrary: fc.constant(undefined), weight: odds - 1 }, { arbitrary, weight: 1 });
const result = fc.constantFrom('x', 'y');
const guard = fc.oneof(
  fc.constantFrom('params.flag', '!params.flag', 'visits.A < 2', 'has(params.k)', '!has(params.k)'),
  result.chain((name) =>
    fc.constantFrom(
      `has(results.${name})`,
      `!has(results.${name})`,
      `has(results.${name}.ok)`,
      `results.${name}.ok`,
      `has(results.${name}) && results.${name} != null`,
    ),
  ),
);
const value = fc.oneof(
  fc.constantFrom(1, 2, '${now}', '${params.flag}', '${params.k}'),
  result.chain((name) =>
    fc.constantFrom(
      `\${results.${name}}`,
      `\${results.${name}.ok}`,
      `\${has(results.${name}) ? results.${name}.ok : 0}`,
      `\${has(results.${name}) || results.${name}.ok}`,
    ),
  ),
);
const action = fc.record({
  queueName: fc.constant('q'),
  addressName: result,
  when: sometimes(guard, 6),
  input: sometimes(value, 4),
  optional: sometimes(fc.constant(true), 5),
  detached: sometimes(fc.constant(true), 6),
});
const trigger = fc.constantFrom(
  'done',
  'done',
  'done',
  'failed',
  { after: '1m' },
  { after: '2m' },
  { signal: 'x' },
  undefined,
);
const item = (fromState, stateName) =>
  fc.record({
    fromState,
    stateName,
    on: trigger,
    when: sometimes(guard),
    set: sometimes(fc.record({ k: value })),
    assign: sometimes(fc.oneof(fc.constant({ y: { ok: true } }), fc.record({ out: value })), 2),
    itemActions: fc.uniqueArray(action, { maxLength: 2, selector: ({ addressName }) => addressName }),
  });
const source = fc.constantFrom(...STATES.slice(0, -1));
const extra = item(fc.oneof(source, fc.uniqueArray(source, { minLength: 2 })), fc.constantFrom(...STATES, undefined));
const spine = fc.tuple(...STATES.slice(1).map((state, at) => item(fc.constant(STATES[at]), fc.constant(state))));
const definitions = fc
  .record({
    spine,
    extras: fc.array(extra, { maxLength: 4 }),
    join: sometimes(fc.constant(1)),
    output: sometimes(value),
  })
  .map(({ spine, extras, join, output }) => ({
    params: { properties: { k: {} }, required: ['flag'] },
    items: [...extras.filter(({ on, stateName }) => on ?? stateName), ...spine],
    states: { B: { join } },
    output,
  }));

const ABOUT_DATA = /RESULT|PARAM/;

/** Few random plans are clean, so take out whatever the checker objects to until none of its findings is about data. */
function mended(generated) {
  const definition = JSON.parse(JSON.stringify(generated));
  for (let round = 0; round < 20; round += 1) {
    const { errors, warnings } = checkPlan(definition);
    const findings = [...errors, ...warnings].filter(({ code }) => ABOUT_DATA.test(code));
    if (findings.length === 0) return definition;
    for (const { path } of findings) {
      const keys = path.match(/\w+/g);
      delete keys.slice(0, -1).reduce((part, key) => part[key], definition)[keys.at(-1)];
    }
  }
  throw new Error('The findings do not go away');
}

/** Consumers send their results. Nobody else sends any: the checker must not count on it after a task. */
function possibleCommands(draft, ok) {
  const { state } = draft;
  const result = { ok };
  const open = draft.tasksWhere((task) => task.status === 'open', 0);
  const own = draft.tasksOfVisit((task) => task.role !== 'detached');
  const isConsumersTurn = own.length === 1 && state.done.length === 0;
  const shifts = [...state.manual.keys()].map((toState) => ({ op: 'shift', toState }));
  return [
    { op: 'wake' },
    { op: 'signal', name: 'x', payload: result },
    ...open.map(({ id }) => ({ op: 'complete', taskId: id, result })),
    ...open.map(({ id, attempt }) => ({ op: 'fail', taskId: id, attempt, error: { message: 'no' }, retryable: false })),
    ...(isConsumersTurn
      ? shifts.filter(() => own[0].status === 'open').map((shift) => ({ ...shift, taskId: own[0].id, result }))
      : shifts),
  ];
}

test('plans with no findings about data never meet a missing result or a set conflict', () => {
  const histories = fc.array(fc.array(fc.nat(), { minLength: 25, maxLength: 25 }), { minLength: 4, maxLength: 4 });
  let [ended, reading] = [0, 0];
  fc.assert(
    fc.property(definitions, histories, (generated, runs) => {
      const definition = mended(generated);
      const plan = compilePlan('plan', 'plan', definition);
      reading += Number(/\$\{results/.test(JSON.stringify(definition)));
      for (const [run, choices] of runs.entries()) {
        let ids = 0;
        const world = { ...closedWorld(0), newId: () => String(ids++).padStart(9, '0') };
        const draft = startPipeline(plan, 'p', { params: { flag: run % 2 === 0 } }, ACTOR, world);
        for (const choice of choices) {
          const commands = possibleCommands(draft, choice % 3 > 0);
          const command = commands[choice % commands.length];
          world.now += command.op === 'wake' ? 61_000 : 1;
          const problems = [
            draft.pipeline.problem,
            decide(draft, { pipelineId: 'p', ...command }, ACTOR),
            draft.pipeline.problem,
          ];
          const fault = problems.find((problem) => ['EXPRESSION_FAILED', 'PARAM_CONFLICT'].includes(problem?.code));
          if (fault) throw new Error(`${fault.message} in ${draft.pipeline.state} of ${JSON.stringify(definition)}`);
        }
        ended += Number(draft.pipeline.phase === 'completed');
      }
    }),
    { seed: 7, numRuns: RUNS, endOnFailure: true },
  );
  expect(Math.min(ended, reading)).toBeGreaterThan(RUNS / 4);
});
