import { createHash } from 'node:crypto';
import { v5 as uuidFromName } from 'uuid';
import type { FileAnswer } from '../api/routes/integrations.ts';
import { validate } from '../api/validate.ts';
import { Refusal } from '../common/errors.ts';
import { name as nameField } from '../common/fields.ts';
import { publicId } from '../common/ids.ts';
import { MAX_FILE_BYTES } from '../common/limits.ts';
import { newId } from '../common/new-id.ts';
import { MIB, MINUTE_MS } from '../common/units.ts';
import type { Database } from '../store/database/index.ts';
import { addChunk, beginFile, CHUNK_BYTES, expireFiles, finishFile } from '../store/files/files.ts';

/** A repeat of the request may be about to start a pipeline with the same files. */
const GRACE_MS = MINUTE_MS;
const REPEAT_NAMESPACE = 'b0a6f3d2-41c7-4e58-9a0d-7c25e1f8364b';

export function fileTooLarge(): Refusal {
  const message = `A file may have at most ${MAX_FILE_BYTES / MIB} MiB. Store it elsewhere, and send its address.`;
  return new Refusal('TOO_LARGE', message, { maxBytes: MAX_FILE_BYTES });
}

/** The files of one request. */
export class Uploads {
  private readonly ids: string[] = [];

  /** With `repeatedAs`, an equal file in a repeat of the request gets the same id, so that the params are equal too. */
  constructor(
    private readonly database: Database,
    private readonly repeatedAs?: string[],
  ) {}

  /** Reads no faster than the database takes the chunks. */
  async store(source: AsyncIterable<Buffer>, name = 'file', contentType = 'application/octet-stream') {
    validate(nameField, name, "The file's name");
    if (!/^[ -~]{1,255}$/.test(contentType)) {
      throw new Refusal('BAD_REQUEST', "A file's Content-Type must have 1 to 255 characters of printable ASCII.");
    }
    const { database, repeatedAs } = this;
    const contentId = newId();
    await beginFile(database, contentId, name, contentType);
    const { size, sha256 } = await this.storeChunks(contentId, source).catch(async (error) => {
      await expireFiles(database, [contentId], 0).catch(() => {});
      throw error;
    });
    const id = repeatedAs
      ? uuidFromName(JSON.stringify([repeatedAs, name, contentType, sha256]), REPEAT_NAMESPACE)
      : contentId;
    await finishFile(database, { id, contentId, name, contentType, size, sha256 });
    this.ids.push(id);
    return { id: publicId('file', id), name, size, contentType, sha256 } satisfies FileAnswer;
  }

  /** The request has failed. Where the database has too, the files go when their time as unused ones is up. */
  async giveUp(): Promise<void> {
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
