/**
 * A quorum queue drops a message that has come back too often: 20 times by default from RabbitMQ 4. Only whoever
 * declares the queue can lift that limit, so the service replaces a message that keeps coming back with a fresh copy.
 */

import type { Message } from 'amqplib';
import { ROUTING_KEY_HEADER } from './copy.ts';
import type { Delivery } from './types.ts';

/** Low enough for the limits that operators choose. */
const RENEW_AFTER_RETURNS = 3;
/** Enough for the publishing connection to open. During a resource alarm, the queue must still drain. */
const MAX_TRIES = 6;
const RENEWED_HEADER = 'x-shiftline-renewed';

/** A renewed message still counts, since it may be what has been crashing its consumer. */
export function isRedelivered({ fields, properties }: Message): boolean {
  return fields.redelivered || properties.headers?.[RENEWED_HEADER] === true;
}

export const needsRenewal = (headers: Delivery['headers']) =>
  Number(headers?.['x-delivery-count']) >= RENEW_AFTER_RETURNS;

/** Gives `handler` the messages of `queue` that need no renewal, and those that could not be copied. */
export function renewing(queue: string, handler: (delivery: Delivery) => void): (delivery: Delivery) => void {
  async function renew(delivery: Delivery): Promise<void> {
    const headers = { [RENEWED_HEADER]: true, [ROUTING_KEY_HEADER]: delivery.routingKey };
    const outcome = await delivery.copyTo({ kind: 'queue', name: queue }, headers, MAX_TRIES);
    if (outcome === 'copied') delivery.ack();
    else handler(delivery);
  }
  return (delivery) => (needsRenewal(delivery.headers) ? void renew(delivery) : handler(delivery));
}
