import { MemoryService } from '../engine/memory-service.ts';

const work = (addressName, more = {}) => ({ queueName: 'q', addressName, ...more });
const inLine = (...actions) => ({
  items: [...actions, undefined].map((action, index) => ({
    fromState: index === 0 ? 'INIT' : `S${index - 1}`,
    stateName: `S${index}`,
    on: 'done',
    itemActions: action ? [action] : [],
  })),
});
const complete = (service, task, result = null) => service.submit({ op: 'complete', taskId: task.id, result });
const phaseOf = (service, { id }) => service.record(id).pipeline.phase;

test('a child is started once, however often its outbox message comes, and is undone with its parent', () => {
  const service = new MemoryService();
  service.plans.register('child', inLine(work('book', { compensate: work('unbook') })));
  service.plans.register('parent', inLine({ plan: 'child' }, work('pay')));
  const parent = service.init({ name: 'parent' });
  const [start] = service.deliverableOutboxMessages();
  service.deliver(start);
  service.deliver(start);
  const booked = service.takeReleased();
  expect(booked.map((task) => task.name)).toEqual(['book']);

  complete(service, booked[0]);
  service.deliverAll();
  const [pay] = service.takeReleased();
  service.submit({ op: 'fail', taskId: pay.id, attempt: 1, error: { message: 'no' }, retryable: false });
  service.deliverAll();
  const [undo] = service.takeReleased();
  expect(undo.addressName).toBe('unbook');
  complete(service, undo);
  service.deliverAll();
  expect(phaseOf(service, parent)).toBe('failed');
});

test('a child of an unknown plan fails its parent', () => {
  const service = new MemoryService();
  service.plans.register('parent', inLine({ plan: 'parnet' }));
  const { id } = service.init({ name: 'parent' });
  service.deliverAll();
  expect(service.record(id).pipeline.error).toMatchObject({ code: 'NOT_FOUND' });
});

test('concurrency and rate limits hold across pipelines', () => {
  const service = new MemoryService();
  service.plans.register('p', inLine(work('a', { concurrency: { max: 2 }, rate: { max: 3, per: '1m' } })));
  for (let count = 0; count < 5; count++) service.init({ name: 'p' });
  const finishReleased = () => {
    service.deliverAll();
    return service.takeReleased().map((task) => complete(service, task)).length;
  };
  expect([finishReleased(), finishReleased(), finishReleased()]).toEqual([2, 1, 0]);
  service.advanceTo(service.now + 59_999);
  expect(finishReleased()).toBe(0);
  service.advanceTo(service.now + 1);
  expect(finishReleased()).toBe(2);
});

test('a keyed signal is used once, and may come before its pipeline', () => {
  const service = new MemoryService();
  service.plans.register('p', { items: [{ fromState: 'INIT', stateName: 'PAID', on: { signal: 'paid', key: 'k' } }] });
  service.signalByKey('k', 'paid', 1);
  const pipelines = [service.init({ name: 'p' }), service.init({ name: 'p' })];
  service.deliverAll();
  expect(pipelines.map((pipeline) => phaseOf(service, pipeline))).toEqual(['completed', 'running']);
  service.signalByKey('k', 'paid', 2);
  service.deliverAll();
  expect(service.record(pipelines[1].id).pipeline.results).toEqual({ paid: 2 });
});

test('old tasks leave the working set, and a repeated report still finds them', () => {
  const service = new MemoryService();
  service.plans.register('p', inLine(work('a'), work('b')));
  const { id } = service.init({ name: 'p' });
  const [first] = service.takeReleased();
  expect([complete(service, first), complete(service, first)]).toEqual([undefined, undefined]);
  expect([...service.record(id).workingSet.values()].map((task) => task.name)).toEqual(['b']);
});
