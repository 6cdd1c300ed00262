/** What was acknowledged first counts first, however it was sent. */
import { item } from '../engine/given.ts';
import { eventually, onBothSetups, unique } from '../support/index.ts';

const byKey = (signal) => ({ signal, key: '${params.key}' });
const adding = { assign: { total: '${results.?total.orValue(0) + results.usage}' } };

onBothSetups(
  'the order of signals and shifts',
  (setup) => {
    const send = (path, body) => setup.api.send(path, body);
    const read = (id) => setup.api.read(`/pipeline/${id}`);
    async function starterOf(...items) {
      const planName = unique('plan');
      await send('/plan/register', { name: planName, planDefinition: { items } });
      return async (key = unique('key')) => ({ key, ...(await send('/pipeline/init', { planName, params: { key } })) });
    }

    test('an invoice that was paid by key is not collected by a later shift', async () => {
      const start = await starterOf(item('INIT', 'PAID', byKey('paid')), item('INIT', 'COLLECTED'));
      const invoices = await Promise.all(Array.from({ length: 30 }, () => start()));
      await Promise.all(
        invoices.map(async ({ id: pipelineId, key }) => {
          await send('/pipeline/signal', { key, name: 'paid' });
          const { status } = await setup.api.post('/pipeline/shift', { pipelineId, toState: 'COLLECTED' });
          expect([status, (await read(pipelineId)).currentStatus]).toEqual(['INVALID_TRANSITION', 'PAID']);
        }),
      );
    });

    test.each(['signal', 'shift'])('usage that stands before the closing %s of a batch is billed', async (op) => {
      const start = await starterOf(
        item('INIT', 'INIT', byKey('usage'), adding),
        item('INIT', 'CLOSED', op === 'signal' ? { signal: 'close' } : undefined),
      );
      const { id: pipelineId, key } = await start();
      const usage = (payload) => ({ op: 'signal', name: 'usage', key, payload });
      const close = op === 'signal' ? { op, pipelineId, name: 'close' } : { op, pipelineId, toState: 'CLOSED' };
      await send('/batch', { commands: [usage(100), usage(20), close, usage(3)] });
      expect(await read(pipelineId)).toMatchObject({ currentStatus: 'CLOSED', results: { total: 120 } });
    });

    test('usage that stands after a shift is not billed before it, while that waits for a backlog', async () => {
      const start = await starterOf(item('INIT', 'INIT', byKey('usage'), adding), item('INIT', 'CLOSED'));
      const { id: pipelineId, key } = await start();
      const usage = (count) => Array(count).fill({ op: 'signal', name: 'usage', key, payload: 1 });
      await send('/batch', { commands: [...usage(450), { op: 'shift', pipelineId, toState: 'CLOSED' }, ...usage(5)] });
      expect(await read(pipelineId)).toMatchObject({ currentStatus: 'CLOSED', results: { total: 450 } });
    });

    test('a cancel does not overtake a payment', async () => {
      const start = await starterOf(item('INIT', 'PAID', byKey('paid')));
      for (let count = 0; count < 10; count++) {
        const { id, key } = await start();
        await send('/pipeline/signal', { key, name: 'paid' });
        expect((await setup.api.post(`/pipeline/${id}/cancel`, {})).status).toBe('WRONG_PHASE');
      }
    });

    test("a repeated payment whose ttl ran out in a pause does not settle the key's next invoice", async () => {
      const start = await starterOf(item('INIT', 'PAID', byKey('paid')));
      const { id, key } = await start();
      await send(`/pipeline/${id}/pause`, {});
      for (const payload of [1, 2]) await send('/pipeline/signal', { key, name: 'paid', payload, ttl: '1h' });
      await setup.service.advance('2h');
      expect((await send(`/pipeline/${id}/resume`, {})).currentStatus).toBe('PAID');
      expect((await start(key)).currentStatus).toBe('INIT');
    });

    test('a shift waits for a backlog of signals', async () => {
      const start = await starterOf(item('INIT', 'INIT', byKey('usage'), adding), item('INIT', 'CLOSED'));
      const key = unique('key');
      await send('/batch', { commands: Array(700).fill({ op: 'signal', name: 'usage', key, payload: 1 }) });
      const { id: pipelineId } = await start(key);
      expect((await send('/pipeline/shift', { pipelineId, toState: 'CLOSED' })).results.total).toBe(700);
    });

    test.each(['key', 'pipelineId'])('each payment by %s is booked, though its ttl ran out in a pause', async (by) => {
      const queueName = unique('books');
      const start = await starterOf(
        item('INIT', 'BOOKING', byKey('paid'), {
          itemActions: [{ queueName, addressName: 'book', input: '${results.paid}' }],
        }),
        item('BOOKING', 'INIT', 'done'),
        item('INIT', 'END'),
      );
      const { id, key } = await start();
      await send(`/pipeline/${id}/pause`, {});
      for (const payload of [1, 2, 3])
        await send('/pipeline/signal', { [by]: by === 'key' ? key : id, name: 'paid', payload, ttl: '1h' });
      await setup.service.advance('2h');
      await send(`/pipeline/${id}/resume`, {});
      const { received } = await setup.work(queueName, ({ taskId }) => send('/task/complete', { taskId }));
      await eventually(() => expect(received.map(({ task }) => task.input)).toEqual([1, 2, 3]));
    });

    test('a signal by id whose payload a guard cannot read is refused, and leaves nothing stuck', async () => {
      const start = await starterOf(item('INIT', 'PAID', { signal: 'paid' }, { when: 'results.paid.amount > 0' }));
      const { id: pipelineId } = await start();
      const refused = await setup.api.post('/pipeline/signal', { pipelineId, name: 'paid', payload: {} });
      expect(refused).toMatchObject({
        status: 'INVALID_PARAMS',
        error: { message: expect.stringContaining('amount') },
      });
      expect((await read(pipelineId)).phase).toBe('running');
    });

    test("an undo's message has the results of its own round", async () => {
      const [queueName, refunds] = [unique('work'), unique('refunds')];
      const compensate = { queueName: refunds, addressName: 'refund' };
      const start = await starterOf(
        item('INIT', 'QUOTING', undefined, { itemActions: [{ queueName, addressName: 'quote' }] }),
        item('QUOTING', 'CHARGING', 'done', { itemActions: [{ queueName, addressName: 'charge', compensate }] }),
        item('CHARGING', 'BOOKING', 'done', { itemActions: [{ queueName, addressName: 'book' }] }),
        item('BOOKING', 'INIT', 'done'),
        item('INIT', 'END'),
      );
      const { id: pipelineId } = await start();
      const resultOf = (name, month) => `${name} ${month} `.repeat(200);
      let month = 0;
      await setup.work(queueName, ({ taskId, addressName }) =>
        send('/task/complete', { taskId, result: resultOf(addressName, month) }),
      );
      for (month = 1; month <= 3; month++) {
        await send('/pipeline/shift', { pipelineId, toState: 'QUOTING' });
        await eventually(async () => (await read(pipelineId)).currentStatus === 'INIT');
      }
      const { received } = await setup.work(refunds, ({ taskId }) => send('/task/complete', { taskId }));
      await send(`/pipeline/${pipelineId}/cancel`, {});
      const expected = [3, 2, 1].map((each) => ({
        quote: resultOf('quote', each),
        charge: resultOf('charge', each),
        book: resultOf('book', each),
      }));
      await eventually(() => expect(received.map(({ task }) => task.results)).toEqual(expected));
    });
  },
  {},
  { clock: true },
);
