import { requireUuid } from '../api/fields.ts';
import { Refusal } from '../common/errors.ts';
import { claimIdempotencyKey } from '../store/coordination/idempotency.ts';
import type { Database } from '../store/database/index.ts';
import { CHUNK_BYTES, findFile, readChunk } from '../store/files/files.ts';
import { requestKeyOf, type UseCases } from './call.ts';
import { Uploads } from './uploads.ts';

export function fileUseCases(database: Database) {
  return {
    async uploadFile(call) {
      const { body, query, origin } = call;
      const key = origin.idempotencyKey;
      const uploads = new Uploads(database, key === undefined ? undefined : ['upload', origin.actor.name, key]);
      const file = await uploads.store(body.bytes, query.name, body.contentType);
      const requestKey = requestKeyOf({ ...call, sent: file }, 'uploadFile');
      if (requestKey) await claimIdempotencyKey(database, requestKey, requireUuid('file', file.id));
      return JSON.stringify(file);
    },

    async downloadFile({ id }) {
      const file = await findFile(database, requireUuid('file', id));
      const gone = () => new Refusal('NOT_FOUND', `There is no file ${id}. A file goes with its last pipeline.`);
      if (!file) throw gone();
      const { name, contentType, contentId } = file;
      const size = file.size ?? 0;

      /** The chunks share one buffer: finish with each before taking the next. */
      async function* chunks(signal: AbortSignal) {
        const chunk = Buffer.allocUnsafe(Math.min(size, CHUNK_BYTES));
        for (let position = 0, left = size; left > 0 && !signal.aborted; position++) {
          const length = await readChunk(database, contentId, position, chunk);
          if (length === 0) throw gone();
          left -= length;
          yield chunk.subarray(0, length);
        }
      }
      return { name, contentType, size, chunks };
    },
  } satisfies Partial<UseCases>;
}
