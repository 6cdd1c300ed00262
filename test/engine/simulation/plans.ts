/** Generated plans. Every loop is bounded, so that a run with willing consumers comes to rest. */
import fc from 'fast-check';

const sometimes = (value, oneIn = 4) =>
  fc.oneof({ arbitrary: fc.constant(undefined), weight: oneIn - 1 }, { arbitrary: value, weight: 1 });
const among = (...values) => fc.constantFrom(...values);
const flag = (oneIn?) => sometimes(fc.constant(true), oneIn);

/** Each key has one limit, whichever action uses it. */
export const LIMITS = { concurrency: { max: 2 }, rate: { max: 2, per: '5s' } };

const delivery = {
  kind: among(
    'plain',
    'plain',
    'plain',
    'oneTry',
    'waitsForPerson',
    'timeout',
    'runTimeout',
    'claim',
    'claimWithRunTimeout',
  ),
  concurrency: flag(6),
  rate: flag(8),
};
const DELIVERIES = {
  plain: {},
  oneTry: { retry: { maxAttempts: 1 } },
  waitsForPerson: { retry: { maxAttempts: 1, exhausted: 'stuck' } },
  timeout: { timeout: '10s', retry: { maxAttempts: 2, delay: '0s' } },
  runTimeout: { runTimeout: '3s', timeout: '20s' },
  claim: { idempotent: false, timeout: '10s' },
  claimWithRunTimeout: { idempotent: false, runTimeout: '3s' },
};

const action = fc.record({
  ...delivery,
  child: sometimes(among('named', 'named', 'inline', 'inline', 'missing'), 5),
  when: sometimes(among('params.n > 0', 'size(results) > 1'), 8),
  optional: flag(6),
  detached: flag(6),
  forEach: sometimes(among(0, 1, 2, 3, 3), 4),
  maxParallel: sometimes(among(1, 2), 2),
  compensate: sometimes(fc.record(delivery), 2),
});

const TRIGGERS = [
  ...['done', 'done', 'done', 'done', 'failed', undefined, undefined],
  ...[{ after: '0s' }, { after: '5s' }, { after: '30s' }, { at: "${pipeline.createdAt + duration('20s')}" }],
  ...[{ signal: 'go' }, { signal: 'go', key: '${params.n}' }],
];

const item = fc.record({
  on: among(...TRIGGERS),
  target: among('next', 'next', 'next', 'next', 'stay', 'again', 'back', 'OK', 'NO'),
  when: sometimes(among('params.n > 0', 'has(results.go)', 'size(results) > 2', 'params.extra > 0'), 6),
  set: sometimes(among({ fixed: 1 }, { extra: '${size(results)}' }), 6),
  assign: sometimes(fc.constant({ count: '${results.?count.orValue(0) + 1}' }), 6),
  actions: fc.array(action, { maxLength: 3 }),
});

const state = fc.record({
  join: sometimes(among(1, 2)),
  items: fc.array(item, { minLength: 1, maxLength: 3 }),
  endsOnDone: fc.boolean(),
  commits: flag(6),
});

const outline = (maxStates) =>
  fc.record({
    first: fc.array(action, { minLength: 1, maxLength: 3 }),
    states: fc.array(state, { minLength: 1, maxLength: maxStates }),
    deadline: sometimes(fc.constant('45s')),
    onFailure: fc.array(action, { maxLength: 1 }),
  });

export const outlines = fc.record({ main: outline(4), child: outline(2), grandchild: outline(1) });

/** The plans by name, and every action by its name, which is unique. */
export function buildPlans({ main, child, grandchild }) {
  const actions = new Map();
  const plans = {};

  function queueAction(name, { kind, concurrency, rate }) {
    const limits = { concurrency: concurrency && LIMITS.concurrency, rate: rate && LIMITS.rate };
    return { name, queueName: 'q', addressName: name, ...DELIVERIES[kind], ...limits };
  }

  function buildAction(drawn, childName) {
    const name = `a${actions.size}`;
    const { when, optional, detached, forEach, maxParallel, compensate } = drawn;
    const plan = { named: childName, inline: plans[childName], missing: 'missing' }[childName && drawn.child];
    const timeout = drawn.kind === 'timeout' ? '10s' : undefined;
    const built = {
      ...(plan ? { name, plan, timeout, input: { n: '${params.n}' } } : queueAction(name, drawn)),
      ...(forEach !== undefined && { forEach: `\${[${[1, 2, 3].slice(0, forEach)}]}`, maxParallel }),
      ...{ when, optional, detached, compensate: compensate && queueAction(`un-${name}`, compensate) },
    };
    actions.set(name, built);
    if (built.compensate) actions.set(`un-${name}`, built.compensate);
    return built;
  }

  function buildPlan({ first, states, deadline, onFailure }, childName?) {
    const buildAll = (drawn) => drawn.map((each) => buildAction(each, childName));
    const items = states.flatMap(({ items, endsOnDone }, index) => {
      const [fromState, next] = [`S${index}`, index + 1 < states.length ? `S${index + 1}` : 'OK'];
      const built = items.map(({ on, target, when, set, assign, actions }) => {
        const targets = { next, stay: on ? undefined : next, again: fromState, back: 'S0', OK: 'OK', NO: 'NO' };
        const stateName = targets[target];
        const loops = target === 'again' || target === 'back';
        const guard = loops ? `visits.${stateName} < 2` : when;
        return { fromState, stateName, on, when: guard, set, assign, itemActions: buildAll(actions) };
      });
      return endsOnDone ? [...built, { fromState, stateName: next, on: 'done' }] : built;
    });
    // All the items that enter a state commit, or none, so that a transaction tells.
    for (const item of items) item.commit = states[item.stateName?.slice(1)]?.commits;
    const joins = Object.fromEntries(states.map(({ join }, index) => [`S${index}`, { join }]));
    const definition = {
      items: [{ fromState: 'INIT', stateName: 'S0', on: 'done', itemActions: buildAll(first) }, ...items],
      states: { ...joins, NO: { end: 'failed' } },
      deadline,
      output: '${size(results)}',
      onFailure: buildAll(onFailure.map((hook) => ({ ...hook, compensate: undefined }))),
    };
    return JSON.parse(JSON.stringify(definition));
  }

  plans.grandchild = buildPlan(grandchild);
  plans.child = buildPlan(child, 'grandchild');
  plans.main = buildPlan(main, 'child');
  return { plans, actions };
}
