import type { IncomingMessage } from 'node:http';
import { requireUuid } from '../../api/fields.ts';
import { Refusal } from '../../common/errors.ts';
import { MAX_FILE_BYTES } from '../../common/limits.ts';
import { claimIdempotencyKey } from '../../store/coordination/claim-idempotency-key.ts';
import type { Database } from '../../store/database/index.ts';
import { CHUNK_BYTES, findFile, readChunk } from '../../store/files/files.ts';
import { assertNotEncoded, brokenOff } from '../body.ts';
import { type Handlers, idempotencyRecordOf } from '../call.ts';
import { isForm } from '../files/form.ts';
import { fileTooLarge, Uploads } from '../files/uploads.ts';
import { departureOf, writeInTurn } from '../send.ts';

/** Whatever its type says, a browser must save a file, and never show or run it on this origin. */
const DOWNLOAD_HEADERS = {
  'X-Content-Type-Options': 'nosniff',
  'Content-Security-Policy': "default-src 'none'; sandbox",
  'Cache-Control': 'private, no-cache',
};

export function fileHandlers(database: Database) {
  return {
    async uploadFile(call) {
      const { query, origin, request } = call;
      const { 'content-length': length, 'content-type': type } = request.headers;
      if (Number(length) > MAX_FILE_BYTES) throw fileTooLarge();
      assertNotEncoded(request);
      if (isForm(request)) {
        throw new Refusal('BAD_REQUEST', 'Send the bytes themselves, as `curl --data-binary` does, and not a form.');
      }
      const key = origin.idempotencyKey;
      const uploads = new Uploads(database, key === undefined ? undefined : ['upload', origin.actor.name, key]);
      try {
        const file = await uploads.store(bytesOf(request), query.name, type || undefined);
        const idempotencyRecord = idempotencyRecordOf({ ...call, sent: file }, 'uploadFile');
        if (idempotencyRecord) await claimIdempotencyKey(database, idempotencyRecord, requireUuid('file', file.id));
        return JSON.stringify(file);
      } finally {
        // The rest is thrown away, so that a client that is still sending gets to read its answer.
        request.resume();
      }
    },

    async downloadFile({ id, request, response }) {
      const file = await findFile(database, requireUuid('file', id));
      const gone = () => new Refusal('NOT_FOUND', `There is no file ${id}. A file goes with its last pipeline.`);
      if (!file) throw gone();
      const size = file.size ?? 0;
      response.attachment(file.name);
      response.writeHead(200, { ...DOWNLOAD_HEADERS, 'Content-Type': file.contentType, 'Content-Length': size });

      const chunk = Buffer.allocUnsafe(Math.min(size, CHUNK_BYTES));
      const departure = departureOf(response);
      for (let position = 0, left = request.method === 'HEAD' ? 0 : size; left > 0 && !departure.aborted; position++) {
        const length = await readChunk(database, file.contentId, position, chunk);
        if (length === 0) throw gone();
        left -= length;
        await writeInTurn(response, chunk.subarray(0, length), departure);
      }
      response.end();
      return undefined;
    },
  } satisfies Partial<Handlers>;
}

async function* bytesOf(request: IncomingMessage): AsyncGenerator<Buffer> {
  try {
    yield* request.iterator({ destroyOnReturn: false });
  } catch {
    throw brokenOff();
  }
}
