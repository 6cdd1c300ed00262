import { z } from 'zod';
import { defineTask, plan } from '../../../src/sdk/builder/index.ts';

const line = z.object({ sku: z.string(), quantity: z.number() });

export const price = defineTask({
  queue: 'shop',
  address: 'price',
  input: line,
  output: z.object({ cents: z.number() }),
});
export const charge = defineTask({
  queue: 'pay',
  address: 'charge',
  input: z.object({
    amount: z.number(),
    memo: z.string().optional(),
    card: z.object({ kind: z.enum(['debit', 'credit']), holder: z.string().optional() }).optional(),
  }),
  output: z.object({ receipt: z.string() }),
});
export const refund = defineTask({ queue: 'pay', address: 'refund', input: z.object({ receipt: z.string() }) });
export const anything = defineTask({ queue: 'any', address: 'thing' });

export const start = plan('shop', {
  params: z.object({ id: z.string(), lines: z.array(line), note: z.string().optional(), mode: z.enum(['air', 'sea']) }),
});
export const priced = start.step('price', price, ({ params }) => params.lines[0]);
