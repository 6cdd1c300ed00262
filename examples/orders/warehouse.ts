/** Stands in for your database. A task can be delivered twice, so each change has an id, and is made once. */
import { TaskFailure } from 'shiftline/consumer';
import type { z } from 'zod';
import type { line } from './tasks.ts';

type Line = z.infer<typeof line>;

const products = new Map([
  ['mug', { cents: 1200, left: 10 }],
  ['teapot', { cents: 4500, left: 2 }],
]);
const holds = new Map<string, Line[]>();
const deliveries = new Set<string>();

export function product(sku: string) {
  const found = products.get(sku);
  if (found) return found;
  const failure = { code: 'UNKNOWN_SKU', category: 'invalid', details: { sku }, retryable: false };
  throw new TaskFailure(`There is no product "${sku}".`, failure);
}

/** Holds all of the lines, or none. */
export function hold(orderId: string, lines: Line[]): void {
  if (holds.has(orderId)) return;
  const wanted = new Map<string, number>();
  for (const { sku, quantity } of lines) wanted.set(sku, (wanted.get(sku) ?? 0) + quantity);
  for (const [sku, quantity] of wanted) {
    const { left } = product(sku);
    if (quantity <= left) continue;
    const failure = { code: 'OUT_OF_STOCK', category: 'conflict', details: { sku, left }, retryable: false };
    throw new TaskFailure(`The order wants ${quantity} of "${sku}", with ${left} left.`, failure);
  }
  for (const [sku, quantity] of wanted) product(sku).left -= quantity;
  holds.set(orderId, lines);
}

export function release(orderId: string): void {
  for (const { sku, quantity } of holds.get(orderId) ?? []) product(sku).left += quantity;
  // The id stays, so that a late copy of the hold takes nothing.
  holds.set(orderId, []);
}

export function receive(deliveryId: string, { sku, quantity }: Line): void {
  if (deliveries.has(deliveryId)) return;
  product(sku).left += quantity;
  deliveries.add(deliveryId);
}

export const count = () => Object.fromEntries([...products].map(([sku, { left }]) => [sku, left]));
