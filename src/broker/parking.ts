import type { Message, Options } from 'amqplib';
import { PARKED_QUEUE } from './names.ts';
import type { Publisher } from './publisher.ts';

/** All of a message's properties must fit in one frame. */
const MAX_REASON_LENGTH = 1000;
/** Others would act on the copy: `expiration` drops it, `userId` has it refused, a `CC` header sends it on. */
const KEPT_PROPERTIES = ['messageId', 'correlationId', 'type', 'contentType', 'contentEncoding', 'appId'] as const;

/** Resolves to whether the parked queue has confirmed its copy of `message`. */
export function copyToParked(publisher: Publisher, message: Message, reason: string): Promise<boolean> {
  const options: Options.Publish = {
    persistent: true,
    mandatory: true,
    headers: { reason: reason.slice(0, MAX_REASON_LENGTH) },
  };
  for (const name of KEPT_PROPERTIES) {
    const value = message.properties[name];
    // Bytes that were not UTF-8 have grown in decoding, perhaps past what AMQP holds.
    if (value !== undefined && Buffer.byteLength(value) <= 255) options[name] = value;
  }
  return new Promise((resolve) => publisher.toQueue(PARKED_QUEUE, message.content, options, resolve));
}
