import { z } from 'zod';
import { defineTask, plan, times } from '../../src/sdk/builder/index.ts';
import { ExactNumber } from '../../src/sdk/consumer/index.ts';
import { runInMemory } from '../../src/sdk/testing/index.ts';

const input = z.object({ amount: z.number(), either: z.number().or(z.string()), exact: z.instanceof(ExactNumber) });
const pay = defineTask({ queue: 'q', address: 'pay', input });
const handlers = [pay.handle(({ amount, either, exact }) => [amount.toFixed(2), typeof either, exact.text])];
const payout = plan('payout')
  .step('pay', pay, ({ params }) => {
    const amount = times(params.price, params.rate);
    return { amount, either: amount, exact: amount };
  })
  .output(({ results }) => results.pay);

test('a product with more digits than a double fits `z.number()`, and stays exact where that is asked for', async () => {
  const output = await runInMemory(payout, { price: 19.99, rate: 0.9197093718384991 }, { handlers });
  expect(output).toEqual(['18.38', 'number', '18.384990343051597009']);
});

test('a long whole number is not rounded', async () => {
  const run = runInMemory(payout, { price: 3544790567247868102n, rate: 1 }, { handlers });
  await expect(run).rejects.toMatchObject({ code: 'INVALID_INPUT' });
});
