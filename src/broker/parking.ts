import type { Message } from 'amqplib';
import { KIB } from '../common/time/units.ts';
import { PARKED_QUEUE } from './names.ts';
import { parkedOptions } from './parking-format.ts';
import type { Publisher } from './publisher.ts';

/** amqplib writes no larger table. */
const MAX_TABLE_BYTES = 64 * KIB;
/** For the other properties, and the headers that a replay adds. */
const RESERVED_BYTES = 3 * KIB;

/** Tries once. Resolves to whether the parked queue has confirmed its copy of the message. */
export async function copyToParked(publisher: Publisher, message: Message, queue: string, reason: string) {
  // All of a message's properties must fit in one frame, or RabbitMQ closes the connection.
  const { frameMax } = (publisher.readyModel?.connection ?? {}) as { frameMax?: number };
  const maxHeaderBytes = Math.min(frameMax || Infinity, MAX_TABLE_BYTES) - RESERVED_BYTES;
  const options = parkedOptions(message, queue, reason, maxHeaderBytes);
  return (await publisher.send({ kind: 'queue', name: PARKED_QUEUE }, message.content, options)).delivered;
}
