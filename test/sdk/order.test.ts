/** One plan, one set of handlers and one suite: in the test kit, on the embedded store and over RabbitMQ. */
import { deploy } from '../../src/sdk/builder/index.ts';
import { TaskFailure } from '../../src/sdk/consumer/index.ts';
import { createTestKit } from '../../src/sdk/testing/index.ts';
import { eventually, onBothSetups } from '../support/index.ts';
import { capture, orderPlan, release, reserve } from './order-plan.ts';

let work: string[] = [];
beforeEach(() => {
  work = [];
});

const handlers = [
  reserve.handle(({ sku, quantity }) => {
    if (quantity > 5) throw new TaskFailure(`Only 5 of ${sku} are left.`, { category: 'conflict', retryable: false });
    work.push(`reserve ${quantity}`);
  }),
  release.handle(({ quantity }) => void work.push(`release ${quantity}`)),
  capture.handle(({ amount, token }) => {
    if (token === 'stolen') throw new TaskFailure('The card was declined.', { code: 'DECLINED' });
    work.push(`capture ${amount}`);
    return { id: `receipt-${amount}` };
  }),
];
const orderOf = (changes) => ({ line: { sku: 'A', quantity: 2 }, total: 40, paymentToken: 'good', ...changes });

/** `place(params, reviewTime)` starts an order, and gives the means to act on it and to await its end. */
function orderSuite(place) {
  test('a small order is held, charged and placed', async () => {
    const ended = await (await place(orderOf({}))).ended();
    expect(ended).toMatchObject({
      phase: 'completed',
      output: { receiptId: 'receipt-40' },
      params: { receiptId: 'receipt-40' },
    });
    expect(work).toEqual(['reserve 2', 'capture 40']);
  });

  test('a large order waits for its approval', async () => {
    const order = await place(orderOf({ total: 5000 }));
    await order.inReview();
    expect(work).toEqual(['reserve 2']);
    await order.approve();
    expect((await order.ended()).output).toEqual({ receiptId: 'receipt-5000' });
  });

  test('a declined card releases the hold', async () => {
    const ended = await (await place(orderOf({ paymentToken: 'stolen' }))).ended();
    expect(ended).toMatchObject({ phase: 'failed', error: { code: 'DECLINED' } });
    expect(work).toEqual(['reserve 2', 'release 2']);
  });

  test('an order that is out of stock fails, with nothing to undo', async () => {
    const ended = await (await place(orderOf({ line: { sku: 'A', quantity: 9 } }))).ended();
    expect([ended.error, work]).toEqual([{ message: 'Only 5 of A are left.', category: 'conflict' }, []]);
  });

  test('a cancel in review releases the hold', async () => {
    const order = await place(orderOf({ total: 5000 }));
    await order.inReview();
    await order.cancel();
    expect([(await order.ended()).phase, work]).toEqual(['cancelled', ['reserve 2', 'release 2']]);
  });

  test('wrong params are refused', async () => {
    await expect(place(orderOf({ total: '40' }))).rejects.toMatchObject({
      name: 'ShiftlineError',
      code: 'INVALID_PARAMS',
    });
  });

  test('a review that nobody answers expires, and releases the hold', async () => {
    const ended = await (await place(orderOf({ total: 5000 }), '100ms')).ended();
    expect(ended).toMatchObject({ phase: 'failed', currentStatus: 'EXPIRED', error: { code: 'EXPIRED' } });
    expect(work).toEqual(['reserve 2', 'release 2']);
  });
}

describe('orders, in the test kit', () => {
  orderSuite(async (params, reviewTime) => {
    const run = await createTestKit({ plans: [orderPlan(reviewTime)], handlers }).start('order', params);
    return {
      inReview: () => expect(run.state).toBe('REVIEW'),
      approve: () => run.shift('APPROVED', { permissions: ['orders:approve'] }),
      cancel: () => run.cancel(),
      ended: async () => (await run.finish()).pipeline,
    };
  });

  test('the review lasts two days, and needs its permission', async () => {
    const kit = createTestKit({ plans: [orderPlan()], handlers });
    const run = await kit.start('order', orderOf({ total: 5000 }));
    await expect(run.shift('APPROVED', { permissions: [] })).rejects.toMatchObject({ code: 'FORBIDDEN' });
    await kit.advance('1d23h59m59s999ms');
    expect(run.state).toBe('REVIEW');
    await kit.advance('1ms');
    expect([run.state, run.phase, work]).toEqual(['EXPIRED', 'failed', ['reserve 2', 'release 2']]);
  });
});

onBothSetups('orders', (setup) => {
  const settings = () => ({
    url: setup.service.url,
    amqpUrl: setup.service.env.AMQP_URL ?? null,
    handleSignals: false,
  });
  const logger = { debug() {}, info() {}, warn() {}, error: console.error };
  let app: Awaited<ReturnType<typeof deploy>>;
  beforeEach(async () => {
    app = await deploy({ plans: [orderPlan()], handlers, logger, ...settings() });
  });
  afterEach(() => app.stop());

  test('a redeploy makes a version only if the plan has changed', async () => {
    const versionOf = async (built) => (await deploy({ plans: [built], ...settings() })).plans[0].version;
    expect(app.plans).toMatchObject([{ name: 'order', version: 1, warnings: [] }]);
    expect([await versionOf(orderPlan()), await versionOf(orderPlan('3d'))]).toEqual([1, 2]);
  });

  orderSuite(async (params, reviewTime) => {
    const built = orderPlan(reviewTime);
    const { client, start } = reviewTime ? await deploy({ plans: [built], ...settings() }) : app;
    const { id } = await start(built, params);
    return {
      inReview: () => eventually(async () => expect((await client.getPipeline(id)).currentStatus).toBe('REVIEW')),
      approve: () => client.shiftPipeline({ pipelineId: id, toState: 'APPROVED' }),
      cancel: () => client.cancelPipeline(id),
      ended: () => client.getPipeline(id, { wait: '20s' }),
    };
  });
});
