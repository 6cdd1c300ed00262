import { chargeSucceeded } from '../../examples/existing-services/outside.ts';
import { describeWith, eventually, ROOT, run } from '../support/index.ts';
import { pythonWith } from '../support/programs.js';
import { DECLINED, FULFILLED, ledgerOf, NEEDS, orderReaches } from './saga.ts';
import { exampleSuite } from './support.ts';

const isReady = (logs: string) => logs.includes('The shop is open');

function saga(example) {
  const send = (...args: string[]) =>
    run('node', ['--import', 'tsx', 'examples/existing-services/send.ts', ...args], { cwd: ROOT, env: example.env });
  const reaches = (id: string, expected: object) => orderReaches(example.api, id, expected);
  const ledgerBecomes = (id: string, effects: string[]) =>
    eventually(() => expect(ledgerOf(example.process.logs(), id)).toEqual(effects));

  test('an event starts an order once, a signed webhook ships it, and an event ends it', async () => {
    await Promise.all([send('order', 'A-1'), send('order', 'A-1')]);
    await reaches('A-1', { currentStatus: 'AWAITING_PAYMENT', params: { card: '[redacted]' } });

    await expect(chargeSucceeded(example.api.url, 'A-1', 'whsec_another')).rejects.toThrow('401');
    await reaches('A-1', { currentStatus: 'AWAITING_PAYMENT' });
    await send('paid', 'A-1');
    await reaches('A-1', { currentStatus: 'IN_TRANSIT' });

    await send('delivered', 'A-1');
    await reaches('A-1', { phase: 'completed', output: { charge: 'ch_A-1', parcel: 'parcel_A-1' } });
    await ledgerBecomes('A-1', FULFILLED);
  });

  test('a declined payment undoes the parcel and then the stock, and is not refunded', async () => {
    await send('order', 'A-2', 'tok_declined');
    const error = { code: 'REJECTED', details: { status: 'declined' } };
    const { id } = await reaches('A-2', { phase: 'failed', error });
    await ledgerBecomes('A-2', DECLINED);
    // Three steps and two undos. The ledger would not show a refund of nothing.
    expect(await example.api.list(`/task?pipelineId=${id}`)).toHaveLength(5);
  });

  test("NestJS's exception fails the order with its own code, before anything is done", async () => {
    await send('order', 'A-3', 'tok_visa', 'spoon');
    await reaches('A-3', { phase: 'failed', error: { code: 'OUT_OF_STOCK', message: 'There is no spoon.' } });
    await ledgerBecomes('A-3', []);
  });

  test('a cancel undoes the work of all three services, newest first', async () => {
    await send('order', 'A-4');
    const { id } = await reaches('A-4', { currentStatus: 'AWAITING_PAYMENT' });
    await example.api.send(`/pipeline/${id}/cancel`, {});
    await reaches('A-4', { phase: 'cancelled' });
    const undone = ['payments refunded', 'shipping cancelled', 'inventory released'];
    await ledgerBecomes('A-4', [...FULFILLED.slice(0, 3), ...undone]);
  });
}

describeWith([...NEEDS], 'the existing-services example', () =>
  exampleSuite('existing-services', isReady, saga, true, { PYTHON: pythonWith('celery', 'pika') }),
);
