import { createHash } from 'node:crypto';
import { v5 as uuidFromName } from 'uuid';
import { requireUuid } from '../api/fields.ts';
import type { FileAnswer } from '../api/routes/integrations.ts';
import { validate } from '../api/validate.ts';
import { Refusal } from '../common/model/errors.ts';
import { name as nameField } from '../common/model/fields.ts';
import { publicId } from '../common/model/ids.ts';
import { MAX_FILE_BYTES } from '../common/model/limits.ts';
import { newId } from '../common/model/new-id.ts';
import { MIB, MINUTE_MS } from '../common/time/units.ts';
import type { Sources } from '../runtime/insight/sources.ts';
import { Reservation } from '../runtime/request-memory.ts';
import { claimIdempotencyKey } from '../store/coordination/idempotency.ts';
import type { Database } from '../store/database/index.ts';
import {
  addChunk,
  beginFile,
  CHUNK_BYTES,
  expireFiles,
  findFile,
  finishFile,
  readChunk,
} from '../store/files/files.ts';
import { requestKeyOf, type UseCases } from './call.ts';

/** How long a failed request's files are kept: a repeat of it may be about to start a pipeline with them. */
const GRACE_MS = MINUTE_MS;
const REPEAT_NAMESPACE = 'b0a6f3d2-41c7-4e58-9a0d-7c25e1f8364b';

export function fileUseCases({ database }: Sources) {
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

    async downloadFile({ id, connection }) {
      const file = await findFile(database, requireUuid('file', id));
      const gone = () => new Refusal('NOT_FOUND', `There is no file ${id}. A file goes with its last pipeline.`);
      if (!file) throw gone();
      const { name, contentType, contentId } = file;
      const size = file.size ?? 0;
      const chunkBytes = Math.min(size, CHUNK_BYTES);
      new Reservation(connection.memory).require(chunkBytes, 'read');

      /** The chunks share one buffer: finish with each before taking the next. */
      async function* chunks() {
        const chunk = Buffer.allocUnsafe(chunkBytes);
        for (let position = 0, left = size; left > 0; position++) {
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

export function fileTooLarge(): Refusal {
  const message = `A file may have at most ${MAX_FILE_BYTES / MIB} MiB. Store it elsewhere, and send its address.`;
  return new Refusal('TOO_LARGE', message, { maxBytes: MAX_FILE_BYTES });
}

/** The files of one request. */
export class Uploads {
  private readonly ids: string[] = [];

  /**
   * `requestIdentity` is the same for each repeat of a request. File ids are derived from it and the content, so that a
   * repeat has equal params, and is not refused as a conflict.
   */
  constructor(
    private readonly database: Database,
    private readonly requestIdentity?: string[],
  ) {}

  /** Reads no faster than the database takes the chunks. */
  async store(source: AsyncIterable<Buffer>, name = 'file', contentType = 'application/octet-stream') {
    validate(nameField, name, "The file's name");
    if (!/^[ -~]{1,255}$/.test(contentType)) {
      throw new Refusal('BAD_REQUEST', "A file's Content-Type must have 1 to 255 characters of printable ASCII.");
    }
    const { database, requestIdentity } = this;
    const contentId = newId(database.now());
    await beginFile(database, contentId, name, contentType);
    const { size, sha256 } = await this.storeChunks(contentId, source).catch(async (error) => {
      await expireFiles(database, [contentId], 0).catch(() => {});
      throw error;
    });
    const id = requestIdentity
      ? uuidFromName(JSON.stringify([requestIdentity, name, contentType, sha256]), REPEAT_NAMESPACE)
      : contentId;
    await finishFile(database, { id, contentId, name, contentType, size, sha256 });
    this.ids.push(id);
    return { id: publicId('file', id), name, size, contentType, sha256 } satisfies FileAnswer;
  }

  /** Expires the files of a failed request. If the database is down, they expire later, as any unused file does. */
  async discard(): Promise<void> {
    await expireFiles(this.database, this.ids, this.database.now() + GRACE_MS).catch(() => {});
  }

  private async storeChunks(contentId: string, source: AsyncIterable<Buffer>) {
    const hash = createHash('sha256');
    const chunk = Buffer.allocUnsafe(CHUNK_BYTES);
    let [size, filled, position] = [0, 0, 0];
    for await (const bytes of source) {
      size += bytes.length;
      if (size > MAX_FILE_BYTES) throw fileTooLarge();
      hash.update(bytes);
      for (let offset = 0; offset < bytes.length; ) {
        const copied = bytes.copy(chunk, filled, offset);
        offset += copied;
        filled = (filled + copied) % CHUNK_BYTES;
        if (filled === 0) await addChunk(this.database, contentId, position++, chunk);
      }
    }
    if (filled > 0) await addChunk(this.database, contentId, position, chunk.subarray(0, filled));
    return { size, sha256: hash.digest('hex') };
  }
}
