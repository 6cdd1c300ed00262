import type { IncomingMessage } from 'node:http';
import { bodyTooLarge } from '../api/read-json.ts';
import { Refusal } from '../common/errors.ts';
import { MAX_BODY_BYTES } from '../common/limits.ts';

export const brokenOff = () => new Refusal('BAD_REQUEST', 'The connection ended before the body did.');

export function assertNotEncoded({ headers: { 'content-encoding': encoding = 'identity' } }: IncomingMessage): void {
  if (encoding !== 'identity') throw new Refusal('BAD_REQUEST', 'Send the body without a Content-Encoding.');
}

/** Refuses an oversized body at once, where `express.raw` would first read all of it. */
export function readBody(request: IncomingMessage): Promise<Buffer> {
  if (Number(request.headers['content-length']) > MAX_BODY_BYTES) throw bodyTooLarge();
  assertNotEncoded(request);

  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    request.on('data', (chunk: Buffer) => {
      size += chunk.length;
      if (size <= MAX_BODY_BYTES) chunks.push(chunk);
      else if (size - chunk.length <= MAX_BODY_BYTES) reject(bodyTooLarge());
    });
    request.on('end', () => resolve(chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks)));
    request.on('error', () => reject(brokenOff()));
  });
}
