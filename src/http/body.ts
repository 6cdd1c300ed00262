import type { IncomingMessage, ServerResponse } from 'node:http';
import { bodyTooLarge } from '../api/read-json.ts';
import { Refusal } from '../common/model/errors.ts';
import { MAX_BODY_BYTES } from '../common/model/limits.ts';
import type { LoadShedder } from '../runtime/load-shedder.ts';

/** Bodies up to this size, which most are, do not count toward the load: the limit on commands bounds their memory. */
const UNCOUNTED_BYTES = 4096;

/** For each response, the function that stops counting its request's body. */
const releases = new WeakMap<ServerResponse, () => void>();

export const incompleteBody = () => new Refusal('BAD_REQUEST', 'The connection ended before the body did.');

export function assertNotEncoded({ headers: { 'content-encoding': encoding = 'identity' } }: IncomingMessage): void {
  if (encoding !== 'identity') throw new Refusal('BAD_REQUEST', 'Send the body without a Content-Encoding.');
}

/** Stops counting a request's body before its answer is sent. */
export function releaseBody(response: ServerResponse): void {
  releases.get(response)?.();
}

/**
 * Refuses an oversized body at once, where `express.raw` would first read all of it. A body counts toward the load only
 * as its bytes arrive, so a client that announces a large body and sends little does not get others refused.
 */
export function readBody(
  response: ServerResponse,
  loadShedder: LoadShedder,
  startsPipelines: boolean,
): Promise<Buffer> {
  const request = response.req;
  const announced = Number(request.headers['content-length'] ?? 0);
  if (announced > MAX_BODY_BYTES) throw bodyTooLarge();
  assertNotEncoded(request);

  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    let held = 0;

    function release(): void {
      loadShedder.countBodyBytes(-held);
      held = 0;
    }

    function hold(): Refusal | undefined {
      const refusal = loadShedder.refusalForBody(Math.max(size, announced), held, startsPipelines);
      if (refusal || response.destroyed) return refusal ?? incompleteBody();
      if (held === 0) releases.set(response.once('close', release), release);
      loadShedder.countBodyBytes(size - held);
      held = size;
      return undefined;
    }

    function take(chunk: Buffer): void {
      size += chunk.length;
      const refusal = size > MAX_BODY_BYTES ? bodyTooLarge() : size > UNCOUNTED_BYTES && hold();
      if (!refusal) return void chunks.push(chunk);
      // The stream keeps flowing, so the rest is dropped and the connection can serve again.
      request.off('data', take);
      chunks.length = 0;
      release();
      reject(refusal);
    }

    request.on('data', take);
    request.on('end', () => resolve(chunks.length === 1 ? (chunks.pop() as Buffer) : Buffer.concat(chunks.splice(0))));
    request.on('error', () => {
      release();
      reject(incompleteBody());
    });
  });
}
