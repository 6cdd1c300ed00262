import { z } from 'zod';
import { defineTask, gt, plan } from '../../src/sdk/builder/index.ts';

const stockLine = z.object({ sku: z.string(), quantity: z.int() });
export const reserve = defineTask({ queue: 'stock', address: 'reserve', input: stockLine });
export const release = defineTask({ queue: 'stock', address: 'release', input: stockLine });
export const capture = defineTask({
  queue: 'pay',
  address: 'capture',
  input: z.object({ amount: z.number(), token: z.string() }),
  output: z.object({ id: z.string() }),
  idempotent: false,
  timeout: '30s',
});

export const orderPlan = (reviewTime = '2d') =>
  plan('order', {
    params: z.object({ line: stockLine, total: z.number(), paymentToken: z.string() }),
    sensitive: ['paymentToken'],
  })
    .step('hold', reserve, ({ params }) => params.line)
    .compensate(release, ({ params }) => params.line)
    .when(
      'checkTotal',
      ({ params }) => gt(params.total, 1000),
      (large) =>
        large
          .human('review', { requires: 'orders:approve', to: 'APPROVED' })
          .orAfter(reviewTime, (late) => late.fail('expired')),
    )
    .step('charge', capture, ({ params }) => ({ amount: params.total, token: params.paymentToken }))
    .set('placed', ({ results }) => ({ receiptId: results.charge.id }))
    .emit('order.placed')
    .output(({ results }) => ({ receiptId: results.charge.id }));
