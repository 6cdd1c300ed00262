/** More signals than one command examines. */
import { MAX_SIGNALS_AT_KEY } from '../../src/common/model/limits.ts';
import { MAX_SIGNALS_EXAMINED } from '../../src/engine/transitions/catch-up.ts';
import { given, item, work } from './given.ts';

const MANY = MAX_SIGNALS_EXAMINED + 500;
const tick = { signal: 'tick', key: 'A' };
const upTo = (count) => Array.from({ length: count }, (_, index) => index);
const byKey = (payload, ttl?) => ({ op: 'signalByKey', key: 'A', name: 'tick', payload, ttl });
const send = ({ service }, payloads) => service.submitTogether(payloads.map((payload) => byKey(payload)));
const taken = ({ service, id }) => service.record(id).transactions.flatMap(({ results }) => results?.tick ?? []);
const act = ({ service, id }, op) => service.submit({ op, pipelineId: id });

/** A pipeline in `WAITING`, which it entered with the signals already there. */
function entering(payloads, items, params = {}, more = {}) {
  const run = given([item('INIT', 'WAITING', undefined, more), ...items], params);
  send(run, payloads);
  run.service.deliverAll();
  run.service.submit({ op: 'shift', pipelineId: run.id, toState: 'WAITING' });
  return run;
}

/** How many signals the store hands out during `work`. */
function countReads({ service: { store } }, work) {
  const { waitingAt } = store.signals;
  let count = 0;
  store.signals.waitingAt = function* (...query) {
    for (const signal of waitingAt.apply(this, query)) {
      count += 1;
      yield signal;
    }
  };
  work();
  store.signals.waitingAt = waitingAt;
  return count;
}

test('a loop takes them in order, over several commands', () => {
  const run = entering(upTo(500), [item('WAITING', 'WAITING', tick), item('WAITING', 'END', 'done')]);
  expect([run.status, taken(run).length < 500]).toEqual(['WAITING running', true]);
  run.wait('0s');
  expect([run.status, taken(run)]).toEqual(['END completed', upTo(500)]);
});

test.each([['done'], [{ after: '0s' }], [{ signal: 'other' }]])('the last one that applies comes before %j', (on) => {
  const last = item('WAITING', 'TAKEN', tick, { when: `results.tick == ${MANY - 1}` });
  const run = entering(upTo(MANY), [last, item('WAITING', 'OVERTAKEN', on)]);
  run.signal('other');
  run.wait('0s');
  expect(run.status).toBe('TAKEN completed');
});

test('rejected ones are not examined again, in this visit or the next', () => {
  const run = entering(upTo(MANY), [item('WAITING', 'WAITING', tick, { when: 'results.tick < params.below' })], {
    below: 0,
  });
  run.wait('0s');
  const reads = countReads(run, () => {
    send(run, [-1, 1, -2]);
    run.wait('0s');
  });
  expect([taken(run), reads < 10]).toEqual([[-1, -2], true]);
});

describe('a rejected one is taken once its guard holds by', () => {
  const waitingFor = (when, ...items) => {
    const run = entering(upTo(MANY), [
      item('WAITING', 'TAKEN', tick, { when: `results.tick == 7 && ${when}` }),
      ...items,
    ]);
    run.wait('0s');
    expect(run.status).toBe('WAITING running');
    return run;
  };

  test.each([
    ['has(params.ready)', { params: { ready: true } }],
    ['size(params) > 0', { params: { ready: true } }],
    ["'WAITING' in results", { result: null }],
    ['visits.WAITING > 1', {}],
  ])('%s', (when, fields) => {
    const run = waitingFor(when, item('WAITING', 'WAITING'));
    run.shift('WAITING', fields);
    expect(run.status).toBe('TAKEN completed');
  });

  test('the time, before a timer that fell due while the others were examined', () => {
    const when = "results.tick == 7 && now >= pipeline.createdAt + duration('1s')";
    const run = entering(upTo(MANY), [
      item('WAITING', 'TAKEN', tick, { when }),
      item('WAITING', 'LATE', { after: '1s' }),
    ]);
    run.outage('1s');
    expect(run.status).toBe('TAKEN completed');
  });

  test('a migration', () => {
    const run = waitingFor('false');
    run.service.plans.register('main', { items: [item('INIT', 'WAITING'), item('WAITING', 'TAKEN', tick)] });
    run.service.submit({ op: 'migrate', pipelineId: run.id, planId: run.service.plans.resolve({ name: 'main' }).id });
    expect(taken(run)).toEqual([0]);
  });
});

test('one whose guard fails keeps the pipeline stuck until it has expired', () => {
  const run = entering([], [item('WAITING', 'TAKEN', tick, { when: 'results.tick < 0' })]);
  run.service.submit(byKey('text', '1m'));
  send(run, upTo(MANY));
  run.wait('0s');
  expect(countReads(run, () => act(run, 'wake'))).toBe(1);
  expect([run.status, run.pipeline.problem.code]).toEqual(['WAITING stuck', 'EXPRESSION_FAILED']);
  run.wait('1m');
  act(run, 'wake');
  expect(run.status).toBe('WAITING running');
});

test('their guards together may cost more than one command may', () => {
  const when = 'params.text.contains(results.tick)';
  const run = entering([...Array(200).fill('y'), 'x'], [item('WAITING', 'TAKEN', tick, { when })], {
    text: 'x'.repeat(1_000_000),
  });
  run.wait('0s');
  expect(run.status).toBe('TAKEN completed');
});

test('an endless loop beside them is still stopped', () => {
  const never = item('WAITING', 'TAKEN', tick, { when: 'visits.WAITING < 0' });
  const run = entering(upTo(60), [never, item('WAITING', 'WAITING', 'done')]);
  run.wait('0s');
  expect(run.pipeline.problem.code).toBe('ENDLESS_LOOP');
});

test.each(['true', 'now > pipeline.createdAt - duration("1s")'])(
  'the oldest listener goes first, when %s',
  (always) => {
    const when = `${always} && results.tick < 0`;
    const run = given(
      [item('INIT', 'WAITING', 'done'), item('WAITING', 'TAKEN', tick, { when: `!params.isOld || ${when}` })],
      {
        isOld: true,
      },
    );
    run.service.submitTogether([...upTo(MANY).map((payload) => byKey(payload))]);
    const { id } = run.service.init({ name: 'main' }, { params: { isOld: false } });
    send(run, [-1, -2]);
    run.wait('0s');
    expect([taken(run), taken({ ...run, id })]).toEqual([[-1], [-2]]);
  },
);

test('a younger listener waits for the older to reject a signal, and takes it before its timer', () => {
  const when = 'results.tick == params.wanted && now >= pipeline.createdAt';
  const late = item('WAITING', 'LATE', 'done', { when: 'params.wanted == 0' });
  const run = entering(upTo(3 * MANY), [item('WAITING', 'TAKEN', tick, { when }), late, item('INIT', 'OTHER')], {
    wanted: -1,
  });
  run.service.submit(byKey(0, '1h'));
  const { id } = run.service.init({ name: 'main' }, { toState: 'WAITING', params: { wanted: 0 } });
  run.wait('0s');
  expect([run.status, run.service.record(id).pipeline.state]).toEqual(['WAITING running', 'TAKEN']);
});

describe('a resume', () => {
  function pausedWithReport() {
    const items = [item('WAITING', 'WAITING', tick, { stateName: undefined }), item('WAITING', 'END', 'done')];
    const run = entering([], items, {}, { itemActions: [work('a')] });
    act(run, 'pause');
    run.service.submitTogether(upTo(500).map((payload) => byKey(payload, '1s')));
    run.complete('a');
    send(run, [500]);
    run.wait('1h');
    act(run, 'resume');
    return run;
  }

  test('keeps the order of arrival, and takes those that expired during the pause', () => {
    const run = pausedWithReport();
    expect(run.status).toBe('WAITING paused');
    run.wait('0s');
    expect([run.status, run.pipeline.results.tick]).toEqual(['END completed', 499]);
  });

  test('is interrupted by a pause', () => {
    const run = pausedWithReport();
    act(run, 'pause');
    run.wait('1h');
    expect(run.status).toBe('WAITING paused');
    act(run, 'resume');
    run.wait('0s');
    expect([run.status, run.pipeline.results.tick]).toEqual(['END completed', 499]);
  });
});

test('a loop takes those sent to its id behind rejected ones', () => {
  const run = given([
    item('INIT', 'WAITING'),
    item('WAITING', 'WAITING', { signal: 'tick' }, { when: 'results.tick >= 500' }),
  ]);
  for (const payload of upTo(1000)) run.signal('tick', payload);
  run.shift('WAITING');
  run.wait('0s');
  expect(taken(run)).toEqual(upTo(1000).slice(500));
});

test('a full key refuses a signal, until others have expired', () => {
  const run = given([item('INIT', 'END')]);
  const refusals = run.service.submitTogether(upTo(MAX_SIGNALS_AT_KEY + 1).map((payload) => byKey(payload, '1m')));
  expect(refusals.filter(Boolean)).toMatchObject([{ code: 'TOO_LARGE', message: expect.stringContaining('25000') }]);
  expect(run.service.submit({ ...byKey(0), key: 'B' })).toBeUndefined();
  run.service.now += 60_000;
  expect(run.service.submit(byKey(0))).toBeUndefined();
});
