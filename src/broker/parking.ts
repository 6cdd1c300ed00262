import type { Message, Options } from 'amqplib';
import { PARKED_QUEUE } from './names.ts';
import type { Publisher } from './publisher.ts';

/** All of a message's properties must fit in one frame. */
const MAX_REASON_LENGTH = 1000;
/** The rest would affect a parked copy: `expiration` drops it, `userId` has it refused, a `CC` header forwards it. */
const PARKED_PROPERTIES = ['messageId', 'correlationId', 'type', 'contentType', 'contentEncoding', 'appId'] as const;

/** Tries once. Resolves to whether the parked queue has confirmed its copy of the message. */
export function copyToParked(publisher: Publisher, message: Message, queue: string, reason: string): Promise<boolean> {
  const headers = { reason: reason.slice(0, MAX_REASON_LENGTH), queue };
  const options: Options.Publish = { persistent: true, mandatory: true, headers };
  for (const name of PARKED_PROPERTIES) {
    const value = message.properties[name];
    // Decoding replaces invalid UTF-8 with longer sequences, so a value may now exceed AMQP's 255 bytes.
    if (value !== undefined && Buffer.byteLength(value) <= 255) options[name] = value;
  }
  const destination = { kind: 'queue', name: PARKED_QUEUE } as const;
  return new Promise((resolve) => publisher.publish(destination, message.content, options, resolve));
}
