import type { IncomingMessage } from 'node:http';
import { bodyTooLarge } from '../api/read-json.ts';
import { weighText } from '../common/json/weight.ts';
import { Refusal } from '../common/model/errors.ts';
import { MAX_BODY_BYTES } from '../common/model/limits.ts';
import type { RequestMemory } from '../runtime/request-memory.ts';

/** Bodies up to this weight, which most are, do not count toward the load: the limit on commands bounds their memory. */
const UNCOUNTED_BYTES = 4096;

export const incompleteBody = () => new Refusal('BAD_REQUEST', 'The connection ended before the body did.');

export function assertNotEncoded({ headers: { 'content-encoding': encoding = 'identity' } }: IncomingMessage): void {
  if (encoding !== 'identity') throw new Refusal('BAD_REQUEST', 'Send the body without a Content-Encoding.');
}

/**
 * Refuses an oversized body at once, where `express.raw` would first read all of it. A body counts toward the load only
 * as its bytes arrive, so a client that announces a large body and sends little does not get others refused.
 */
export function readBody(request: IncomingMessage, memory: RequestMemory, startsPipelines: boolean): Promise<Buffer> {
  const announced = Number(request.headers['content-length'] ?? 0);
  if (announced > MAX_BODY_BYTES) throw bodyTooLarge();
  assertNotEncoded(request);

  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;

    // The listeners refer to the body, and would keep it in memory for as long as the answer takes.
    function finish(outcome: Buffer | Refusal): void {
      request.off('data', take).off('end', end).off('error', fail);
      if (outcome instanceof Refusal) reject(outcome);
      else resolve(outcome);
    }

    function take(chunk: Buffer): void {
      size += chunk.length;
      const refusal =
        size > MAX_BODY_BYTES
          ? bodyTooLarge()
          : size > UNCOUNTED_BYTES && memory.holdBody(size, Math.max(size, announced), startsPipelines);
      // The stream keeps flowing, so the rest is dropped and the connection can serve again.
      if (refusal) finish(refusal);
      else chunks.push(chunk);
    }

    // It is about to be parsed, and from now on counts by its weight.
    function end(): void {
      const body = chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks);
      const weight = weighText(body);
      finish((weight > UNCOUNTED_BYTES && memory.holdBody(weight, size, startsPipelines)) || body);
    }

    const fail = () => finish(incompleteBody());
    if (request.destroyed) fail();
    else request.on('data', take).on('end', end).on('error', fail);
  });
}
