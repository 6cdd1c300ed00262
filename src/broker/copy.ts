import type { Message, Options } from 'amqplib';

/** `CC` and `BCC` would send the copy to further queues, and a quorum queue counts a copy's deliveries anew. */
const DROPPED_HEADERS = ['CC', 'BCC', 'x-delivery-count'];

/** The properties for a copy of a message, with `added` among its headers. */
export function copyOf({ properties }: Message, added: Record<string, unknown>): Options.Publish {
  // The broker refuses a `userId` that is not the publisher's own.
  const { userId, headers, ...rest } = properties;
  // Decoding replaces invalid UTF-8 with longer sequences, so a value may now exceed AMQP's 255 bytes.
  const fitting = Object.entries(rest).filter(([, value]) => Buffer.byteLength(String(value)) <= 255);
  const kept = Object.entries(headers ?? {}).filter(([name]) => !DROPPED_HEADERS.includes(name));
  return { ...Object.fromEntries(fitting), headers: { ...Object.fromEntries(kept), ...added }, persistent: true };
}

/** A copy goes straight to its queue, so this header keeps the original's routing key. */
export const ROUTING_KEY_HEADER = 'shiftline-routing-key';

export function routingKeyOf({ fields, properties }: Message): string {
  const kept = fields.exchange === '' && properties.headers?.[ROUTING_KEY_HEADER];
  return typeof kept === 'string' ? kept : fields.routingKey;
}
