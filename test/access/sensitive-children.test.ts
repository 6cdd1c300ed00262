import { pipelineText } from '../../src/views/pipelines.ts';
import { MemoryService } from '../engine/memory-service.ts';
import { action, chain, does, given, HIDDEN, sensitive, TOKEN } from './sensitive-runs.ts';

describe('children', () => {
  const child = (more = {}) => chain([does(action('inner')), {}], { output: '${params}', ...more });

  test.each([
    ['all params', {}, { token: HIDDEN, orderId: 'order-7' }],
    [
      'an input',
      { input: { secret: '${params.token + "!"}', id: '${params.orderId}' } },
      { secret: HIDDEN, id: 'order-7' },
    ],
    [
      'an element',
      { forEach: '${[params.token]}', input: { each: '${item}', at: '${index}' } },
      { each: HIDDEN, at: 0 },
    ],
  ])('inherit what is sensitive in %s', (_what, fields, shown) => {
    const run = given(chain([does({ name: 'sub', plan: child(), ...fields }), {}], { sensitive }));
    expect(run.message('inner').params).toEqual(shown);
    run.complete('inner', `saw ${TOKEN}`);
    expect([run.view().results.sub].flat()).toEqual([shown]);
    expect(run.everything()).not.toContain('canary');
  });

  test('make sensitive what they give back to a parent that hides nothing', () => {
    const output = { key: '${results.inner.key}', id: 1 };
    const sub = { name: 'sub', plan: child({ sensitive: ['results.inner'], output }) };
    const run = given(chain([does(sub), { set: { upper: '${results.sub.key.upperAscii()}' } }]), {});
    run.complete('inner', { key: 'key_canary' });
    expect(run.view()).toMatchObject({ params: { upper: HIDDEN }, results: { sub: { key: HIDDEN, id: 1 } } });
  });

  test("hide an output that is their parent's sensitive result", () => {
    const sub = { name: 'sub', plan: chain([{}], { output: 'key_canary' }) };
    expect(given(chain([does(sub), {}], { sensitive: ['results.sub'] }), {}).everything()).not.toContain('canary');
  });

  test('keep their secrets out of the error that their parent gets', () => {
    const plan = chain([does(action('login')), does(action('inner')), {}], { sensitive: ['results.login'] });
    const run = given(chain([does({ name: 'sub', plan }), {}]), {});
    run.complete('login', 'key_canary');
    run.fail('inner', { message: 'Bad key_canary' });
    expect(run.view().error.message).toBe(`Bad ${HIDDEN}`);
  });

  test.each([
    ['a name', does(action('${params.token}'))],
    ['a key', does(action('a', { concurrency: { key: '${params.token}', max: 1 } }))],
  ])('are stuck sooner than use an inherited value as %s', (_what, step) => {
    const run = given(chain([does({ name: 'sub', plan: chain([step, {}]) }), {}], { sensitive }));
    expect(run.views()[1]).toMatchObject({
      phase: 'stuck',
      error: { message: expect.stringContaining('is sensitive') },
    });
    expect(run.everything()).not.toContain('canary');
  });
});

describe("what only a child's plan calls sensitive", () => {
  const child = chain([does(action('inner')), {}], { sensitive: ['secret'] });
  const input = { secret: '${params.token}', id: '${params.orderId}' };

  test('is hidden from the start where the child is inline', () => {
    const run = given(chain([does({ plan: child, input }, action('beside')), {}]));
    expect(run.message('beside').params).toEqual({ token: HIDDEN, orderId: 'order-7' });
    expect(run.everything()).not.toContain('canary');
  });

  test('is hidden in the elements of a list', () => {
    const run = given(chain([does({ plan: child, forEach: '${params.all}' }, action('beside')), {}]), {
      all: [{ secret: TOKEN, id: 1 }],
    });
    expect(run.message('beside').params).toEqual({ all: [{ secret: HIDDEN, id: 1 }] });
  });

  test('is hidden in every ancestor once a named child has started', () => {
    const service = new MemoryService();
    service.plans.register('child', child);
    service.plans.register('middle', chain([does({ plan: 'child', input }), {}]));
    const params = { token: 4242, orderId: 'order-7' };
    service.init({ name: 'top', definition: chain([does({ plan: 'middle' }), {}]) }, { params });
    service.deliverAll();
    expect(
      [...service.store.pipelines.values()].map(({ pipeline }) => JSON.parse(pipelineText(pipeline)).params),
    ).toEqual([
      { token: HIDDEN, orderId: 'order-7' },
      { token: HIDDEN, orderId: 'order-7' },
      { secret: HIDDEN, id: 'order-7' },
    ]);
  });
});

test('a migration hides a value in the running children, and in those still to start', () => {
  const child = chain([{ set: { upper: '${params.token.upperAscii()}' }, ...does(action('inner')) }, {}]);
  const steps = [does({ plan: child, forEach: '${[1, 2]}', input: '${params}', maxParallel: 1 }), {}];
  const run = given(chain(steps));
  const { id: planId } = run.service.plans.register('p', chain(steps, { sensitive }));
  expect(run.submit({ op: 'migrate', pipelineId: run.id, planId })).toBeUndefined();
  run.complete('inner');
  const hidden = { token: HIDDEN, orderId: 'order-7', upper: HIDDEN };
  expect(run.views().slice(1)).toMatchObject([{ params: hidden }, { params: hidden }]);
  expect(run.message('inner').params).toEqual(hidden);
});
