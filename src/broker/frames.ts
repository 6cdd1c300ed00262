import type { Options } from 'amqplib';
import { KIB } from '../common/time/units.ts';

/** amqplib throws for properties that are larger, so it sends none that a frame of this size cannot hold. */
const AMPLE_FRAME_BYTES = 64 * KIB;
/** The frame's own fields, and the properties that are not text. */
const FIXED_BYTES = 64;
/** A member's lengths and type, or else its number. */
const MEMBER_BYTES = 10;

/** All of a message's properties travel in one frame, and RabbitMQ closes the connection for one that is too large. */
export function fitsInFrame(options: Options.Publish, frameMax: number): boolean {
  return frameMax > AMPLE_FRAME_BYTES || FIXED_BYTES + mostBytesOf(options) <= frameMax;
}

function mostBytesOf(value: unknown): number {
  if (typeof value === 'string' || Buffer.isBuffer(value)) return Buffer.byteLength(value);
  const members = Object.entries(Object(value)).filter(([, member]) => member !== undefined);
  return members.reduce((sum, [name, member]) => sum + MEMBER_BYTES + mostBytesOf(name) + mostBytesOf(member), 0);
}
