/** Keeps the service's own queues and exchanges declared, so that consumers need no right to declare them. */

import { MINUTE_MS } from '../common/time/units.ts';
import { CANCELLATIONS_EXCHANGE, EVENTS_EXCHANGE } from './names.ts';
import type { Publisher } from './publisher.ts';
import type { Destination } from './types.ts';

export const EVENTS: Destination = { kind: 'topic', name: EVENTS_EXCHANGE };
const CANCELLATIONS: Destination = { kind: 'fanout', name: CANCELLATIONS_EXCHANGE };

/** Calls `declared` whenever publishing has become possible, once the queues are there. Returns the function that stops it. */
export function keepDeclared(publisher: Publisher, queues: string[], declared: () => void): () => void {
  function declareAll(): Promise<unknown> {
    for (const exchange of [EVENTS, CANCELLATIONS]) publisher.declareExchange(exchange);
    return Promise.allSettled(queues.map((queue) => publisher.declareQueue(queue)));
  }
  publisher.onReady(() => void declareAll().then(declared));
  // Restores a queue that an operator has deleted, and notices rights that have been granted.
  const timer = setInterval(declareAll, MINUTE_MS).unref();
  return () => clearInterval(timer);
}
