/** What can be done, and with what data. The plans and the handlers both get their types from here. */
import { defineTask } from 'shiftline/builder';
import { z } from 'zod';

export const line = z.object({ sku: z.string(), quantity: z.int().positive() });
export const lines = z.array(line).min(1);
export const placedOrder = z.object({ orderId: z.string(), email: z.email(), cents: z.int() });

export const validate = defineTask({
  queue: 'orders',
  address: 'validate',
  input: lines,
  output: z.object({ cents: z.int() }),
});

export const hold = defineTask({ queue: 'stock', address: 'hold', input: z.object({ orderId: z.string(), lines }) });
export const release = defineTask({ queue: 'stock', address: 'release', input: z.object({ orderId: z.string() }) });
export const receive = defineTask({ queue: 'stock', address: 'receive', input: line });
export const count = defineTask({ queue: 'stock', address: 'count', output: z.record(z.string(), z.int()) });

export const charge = defineTask({
  queue: 'payments',
  address: 'charge',
  input: z.object({ cents: z.int(), token: z.string() }),
  output: z.object({ receiptId: z.string() }),
  // A card is charged at most once. If the handler is never heard from, the order waits for a person.
  idempotent: false,
  timeout: '30s',
});

export const confirm = defineTask({ queue: 'mail', address: 'confirm', input: placedOrder });
