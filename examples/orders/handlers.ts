import { TaskFailure } from 'shiftline/consumer';
import { charge, confirm, count, hold, receive, release, validate } from './tasks.ts';
import * as warehouse from './warehouse.ts';

export const handlers = [
  validate.handle((lines) => ({
    cents: lines.reduce((sum, { sku, quantity }) => sum + warehouse.product(sku).cents * quantity, 0),
  })),

  hold.handle(({ orderId, lines }) => warehouse.hold(orderId, lines)),
  release.handle(({ orderId }) => warehouse.release(orderId)),
  receive.handle((line, { taskId }) => warehouse.receive(taskId, line)),
  count.handle(warehouse.count),

  // These two stand in for a payment provider and a mail server.
  charge.handle(({ token }, { taskId }) => {
    if (token === 'tok_declined')
      throw new TaskFailure('The card was declined.', { code: 'DECLINED', category: 'invalid' });
    return { receiptId: `receipt-${taskId}` };
  }),
  confirm.handle(({ email, orderId }) => console.log(`To ${email}: thank you for order ${orderId}.`)),
];
