/** What must exist on the broker before a destination is sent anything. */

import type { ChannelModel } from 'amqplib';
import { declareExchange, declareQueue, type QueueType, requireExchange } from './queues.ts';
import type { Destination, ForeignDestination } from './types.ts';

interface Preparation {
  run(): Promise<void>;
  /** What to tell people if the broker refuses. */
  failure: string;
}

const undeclared = (what: string) => `the ${what} is missing, and cannot be declared`;

export function* preparationsOf(
  model: ChannelModel,
  destination: Destination | ForeignDestination,
  queueType: QueueType,
): Generator<Preparation> {
  if (destination.kind === 'foreign') {
    const { exchange, answerQueue } = destination;
    if (exchange) yield { run: () => requireExchange(model, exchange), failure: 'the exchange is missing' };
    if (answerQueue)
      yield { run: () => declareQueue(model, answerQueue, queueType), failure: undeclared('queue for its answer') };
    return;
  }
  const { kind, name } = destination;
  yield kind === 'queue'
    ? { run: () => declareQueue(model, name, queueType), failure: undeclared('queue') }
    : { run: () => declareExchange(model, name, kind), failure: undeclared('exchange') };
}
