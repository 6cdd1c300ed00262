import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { eventually, onCleanup, ROOT, run } from '../support/index.ts';
import { describeExample } from './support.ts';

const cart = (...lines) => ({ email: 'ada@example.com', lines, paymentToken: 'tok_visa' });
const MUG = { sku: 'mug', quantity: 1 };
const isReady = (logs: string) => logs.includes('The shop is open');

describeExample('orders', isReady, (example) => {
  const as = (name: string) => example.api.withKey(`${name}-key`);
  const stock = () => as('guest').send('/run/stock', {});
  const tasksOf = async (pipelineId: string) =>
    (await as('shop').list(`/task?pipelineId=${pipelineId}`))
      .map((task) => `${task.addressName} ${task.status}`)
      .sort();

  async function orderOverHttp(name: string, params: object) {
    const { http, data, error } = await as(name).post('/run/order', params);
    expect(http).toBe(error ? { forbidden: 403, conflict: 409, invalid: 422 }[error.category] : 200);
    return { data, error };
  }

  async function orderOverMcp(name: string, params: object) {
    const client = new Client({ name: 'test', version: '1' });
    const requestInit = { headers: { authorization: `Bearer ${name}-key` } };
    await client.connect(new StreamableHTTPClientTransport(new URL('/mcp', example.api.url), { requestInit }));
    onCleanup(() => client.close());
    const { isError, content } = await client.callTool({ name: 'order', arguments: params });
    const value = JSON.parse(content[0].text);
    return isError ? { error: value.error } : { data: value };
  }

  describe.each([
    ['HTTP', orderOverHttp],
    ['MCP', orderOverMcp],
  ])('over %s', (_way, order) => {
    test('validates, holds stock, takes payment and emits, and a second plan reacts', async () => {
      const before = await stock();
      const { data } = await order('buyer', cart({ sku: 'mug', quantity: 2 }));
      expect(data).toEqual({ orderId: expect.any(String), cents: 2400, receiptId: expect.stringMatching(/^receipt-/) });
      expect(await stock()).toEqual({ ...before, mug: before.mug - 2 });
      const path = (await as('shop').list(`/pipeline/${data.orderId}/transactions`)).map(({ toState }) => toState);
      expect(path).toEqual(['VALIDATE', 'HOLD', 'PAY', 'EMIT_ORDER_PLACED', 'COMPLETED']);
      expect((await as('shop').read(`/pipeline/${data.orderId}`)).params.paymentToken).toBe('[redacted]');
      await eventually(() =>
        example.process.logs().includes(`To ada@example.com: thank you for order ${data.orderId}`),
      );
    });

    test('out of stock is a conflict that names the sku and the amount left, and holds nothing', async () => {
      const before = await stock();
      const { error } = await order('buyer', cart(MUG, { sku: 'teapot', quantity: 2 }, { sku: 'teapot', quantity: 1 }));
      expect(error).toMatchObject({ code: 'OUT_OF_STOCK', category: 'conflict', details: { sku: 'teapot', left: 2 } });
      expect(await stock()).toEqual(before);
    });

    test('a caller without the payment permission is forbidden, and the hold is released', async () => {
      const before = await stock();
      const { error } = await order('guest', cart(MUG));
      expect(error).toMatchObject({ category: 'forbidden', message: expect.stringContaining('payments:charge') });
      expect(await tasksOf(error.pipelineId)).toEqual(['hold done', 'release done', 'validate done']);
      expect(await stock()).toEqual(before);
    });
  });

  test('a repeated request holds stock once, and is confirmed once', async () => {
    const before = await stock();
    const send = () => as('buyer').send('/run/order', cart(MUG), { headers: { 'idempotency-key': 'cart-1' } });
    const [first, ...repeats] = [...(await Promise.all([send(), send()])), await send()];
    expect(repeats).toEqual([first, first]);
    expect(await stock()).toEqual({ ...before, mug: before.mug - 1 });
    await eventually(async () => {
      const confirmations = await as('shop').list('/pipeline?planName=confirmation&phase=completed');
      expect(confirmations.filter(({ params }) => params.orderId === first.orderId)).toHaveLength(1);
    });
  });

  test('an unknown sku and a declined card are invalid, and leave the stock as it was', async () => {
    const before = await stock();
    const unknown = await orderOverHttp('buyer', cart({ sku: 'spoon', quantity: 1 }));
    expect(unknown.error).toMatchObject({ code: 'UNKNOWN_SKU', category: 'invalid', details: { sku: 'spoon' } });
    const declined = await orderOverHttp('buyer', { ...cart(MUG), paymentToken: 'tok_declined' });
    expect(declined.error).toMatchObject({ code: 'DECLINED', category: 'invalid' });
    expect(await stock()).toEqual(before);
  });

  test(`a third plan takes deliveries ${example.hasBroker ? 'from a queue' : 'over HTTP'}, each once`, async () => {
    const deliver = (id: string, quantity: number) =>
      example.hasBroker
        ? run('node', ['--import', 'tsx', 'examples/orders/deliver.ts', id, 'teapot', `${quantity}`], {
            cwd: ROOT,
            env: example.env,
          })
        : as('guest').send(`/run/restock?correlationId=${id}`, { sku: 'teapot', quantity });
    await Promise.all([deliver('first', 5), deliver('first', 5)]);
    await deliver('second', 1);
    await eventually(async () => expect((await stock()).teapot).toBe(2 + 5 + 1));
    expect(await as('shop').list('/pipeline?planName=restock')).toHaveLength(2);
  });
});
