/**
 * A parked copy has the original's body, properties and headers, with the headers `reason` and `queue` added. Whatever
 * would clash with those, or would act on the copy, moves into one more header.
 */

import { hash } from 'node:crypto';
import type { Message, Options } from 'amqplib';
import { z } from 'zod';
import { randomToken } from '../common/random.ts';
import { copyOf } from './copy.ts';
import { REPLY_QUEUE } from './names.ts';

const NOTE_HEADER = 'shiftline-parked';
/** On a replayed message: the id that it had while it was parked. */
export const REPLAY_HEADER = 'shiftline-replay';
/** `CC` and `BCC` would send the copy to further queues. */
const MOVED_HEADERS = ['reason', 'queue', 'CC', 'BCC'];
const MAX_REASON_LENGTH = 1000;
const MAX_HEADER_DEPTH = 32;
const MAX_NAME_BYTES = 255;
/** More than a header's type, length and number take. */
const FIELD_BYTES = 16;

type Table = Record<string, unknown>;

const table = z.record(z.string(), z.unknown());
const noteSchema = z.object({
  id: z.string().regex(/^PRKD-[\da-f]{32}$/),
  at: z
    .int()
    .min(0)
    .max(2 ** 48),
  headers: table,
  properties: table,
  droppedHeaders: z.int(),
});

export interface ParkedMessage {
  /** Sorts by the time of parking. */
  id: string;
  /** Null, like `parkedAt`, where the copy does not say. */
  queueName: string | null;
  reason: string | null;
  parkedAt: number | null;
  body: Buffer;
  headers: Table;
  properties: Table;
  droppedHeaders: number;
}

const parkedId = (time: number, token: string) => `PRKD-${time.toString(16).padStart(12, '0')}${token.slice(0, 20)}`;

/** At least what the value takes in an AMQP table. Infinite for what amqplib cannot write. */
function encodedBytes(value: unknown, depth = 0): number {
  if (typeof value === 'string' || Buffer.isBuffer(value)) return FIELD_BYTES + Buffer.byteLength(value);
  if (typeof value !== 'object' || value === null) return FIELD_BYTES;
  if (depth > MAX_HEADER_DEPTH) return Infinity;
  return Object.entries(value).reduce((sum, field) => sum + fieldBytes(field, depth + 1), FIELD_BYTES);
}

function fieldBytes([name, value]: [string, unknown], depth = 0): number {
  const nameBytes = Buffer.byteLength(name);
  return nameBytes > MAX_NAME_BYTES ? Infinity : nameBytes + encodedBytes(value, depth);
}

/** Leaves out the largest. */
function headersThatFit(headers: Table, maxBytes: number): [string, unknown][] {
  const sized = Object.entries(headers).map((field) => ({ field, bytes: fieldBytes(field) }));
  let total = 0;
  return sized
    .sort((left, right) => left.bytes - right.bytes)
    .flatMap(({ field, bytes }) => {
      total += bytes;
      return total <= maxBytes ? [field] : [];
    });
}

export function parkedOptions(
  message: Message,
  queue: string,
  reason: string,
  maxHeaderBytes: number,
): Options.Publish {
  // `expiration` would drop the copy, and `userId` would have it refused.
  const { headers = {}, expiration, userId, deliveryMode } = message.properties;
  const added = { reason: reason.slice(0, MAX_REASON_LENGTH), queue };
  const fitting = headersThatFit(headers, maxHeaderBytes - encodedBytes(added));
  const only = (isMoved: boolean) =>
    Object.fromEntries(fitting.filter(([name]) => MOVED_HEADERS.includes(name) === isMoved));
  const at = Date.now();
  const note: z.infer<typeof noteSchema> = {
    id: parkedId(at, randomToken()),
    at,
    headers: only(true),
    properties: { expiration, userId, deliveryMode },
    droppedHeaders: Object.keys(headers).length - fitting.length,
  };
  const properties = { ...message.properties, headers: only(false), expiration: undefined };
  return { ...copyOf({ ...message, properties }, { ...added, [NOTE_HEADER]: note }), mandatory: true };
}

/**
 * A copy without a note, such as one that version 0.1.0 made, gets an id from its content. Equal ones may be separate
 * messages, so `seen` counts them during one pass over the queue.
 */
export function readParked({ content, properties: given }: Message, seen: Map<string, number>): ParkedMessage {
  const { headers: allHeaders = {}, ...properties } = given;
  const { reason, queue, [NOTE_HEADER]: noted, 'x-delivery-count': _, ...headers }: Table = allHeaders;
  const note = noteSchema.safeParse(noted).data;
  const reasonText = typeof reason === 'string' ? reason.slice(0, MAX_REASON_LENGTH) : null;
  const queueName = typeof queue === 'string' ? queue : queueInReason(reasonText ?? '');
  const idFromContent = () => {
    const key = JSON.stringify([hash('sha256', content), properties.messageId, reasonText, queueName]);
    seen.set(key, (seen.get(key) ?? 0) + 1);
    return parkedId(0, hash('sha256', key + seen.get(key)));
  };
  return {
    id: note?.id ?? idFromContent(),
    queueName,
    reason: reasonText,
    parkedAt: note?.at ?? null,
    body: content,
    headers: { ...headers, ...note?.headers },
    properties: note ? { ...properties, deliveryMode: undefined, ...note.properties } : properties,
    droppedHeaders: note?.droppedHeaders ?? 0,
  };
}

/** Version 0.1.0 named the queue only at the end of the reason, and never for a reply. */
function queueInReason(reason: string): string | null {
  const [, ofTrigger, ofTask] =
    /.*(?:\(from the queue (.+)\)|It came from the queue "([^"\\]+)"\.)$/s.exec(reason) ?? [];
  const isReply = /^[A-Z_]+(: |$)/.test(reason) && reason.length < MAX_REASON_LENGTH;
  return ofTrigger ?? ofTask ?? (isReply ? REPLY_QUEUE : null);
}

/** The original's properties, but for those that would drop the message, have it refused or send it elsewhere too. */
export function replayOptions({ id, properties, headers }: ParkedMessage): Options.Publish {
  const original = { properties: { ...properties, headers, expiration: undefined } } as Message;
  return { ...copyOf(original, { [REPLAY_HEADER]: id }), mandatory: true };
}
