/** Uploaded files. They are stored in chunks, so that no statement and no replica ever holds a whole one. */

import { and, eq, sql } from 'drizzle-orm';
import { ID_PREFIX } from '../../common/model/ids.ts';
import { DAY_MS, HOUR_MS, KIB } from '../../common/time/units.ts';
import { type Database, fromDue, givenIds, param, type Queryable, statement } from '../database/index.ts';
import { fileChunks, files, lookups } from '../schema/index.ts';

type StoredFile = typeof files.$inferSelect;

export const CHUNK_BYTES = 256 * KIB;
const SLICE_BYTES = 16 * KIB;
/** Far longer than the server lets one request take. */
const UPLOAD_MS = HOUR_MS;
/** How long an upload is kept if nothing refers to it. A waiting signal that names it extends this to its own expiry. */
const UNUSED_MS = 7 * DAY_MS;
const SWEEP_PAGE = 5;

export const FILE_KEY = 'file ';
const FILE_ID = new RegExp(`${ID_PREFIX.file}([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})`, 'g');

export function fileIdsIn(storedText: string | null): string[] {
  return storedText?.includes(ID_PREFIX.file) ? Array.from(storedText.matchAll(FILE_ID), ([, id = '']) => id) : [];
}

/** Adds a `lookups` key for each file id in the text. Such a key keeps the file until its pipeline is purged. */
export function addFileKeys(keys: Set<string>, storedText: string | null): void {
  for (const id of fileIdsIn(storedText)) keys.add(FILE_KEY + id);
}

const isReferredTo = sql`exists (select from ${lookups} where key = ${FILE_KEY} || ${files}.id)`.inlineParams();

/** The row comes before the chunks, so that what a crash leaves is found and swept. */
export async function beginFile({ orm, now }: Queryable, id: string, name: string, contentType: string): Promise<void> {
  await orm.insert(files).values({ id, contentId: id, name, contentType, expiresAt: now() + UPLOAD_MS });
}

const insertChunk = statement(sql`
  insert into ${fileChunks} (content_id, position, bytes)
  values (${param('contentId')}, ${param('position')}, ${param('bytes')})`);

export async function addChunk(database: Queryable, contentId: string, position: number, bytes: Buffer) {
  await database.run(insertChunk, { contentId, position, bytes });
}

/** Makes the upload readable under `file.id`. Where an earlier, equal upload has that id, this one is dropped. */
export function finishFile(database: Database, file: Omit<StoredFile, 'expiresAt'>): Promise<void> {
  return database.transaction(async ({ orm, now }) => {
    const expiresAt = now() + UNUSED_MS;
    await orm.delete(files).where(eq(files.id, file.contentId));
    const [stored] = await orm
      .insert(files)
      .values({ ...file, expiresAt })
      .onConflictDoUpdate({ target: files.id, set: { expiresAt } })
      .returning({ contentId: files.contentId });
    if (stored?.contentId !== file.contentId)
      await orm.delete(fileChunks).where(eq(fileChunks.contentId, file.contentId));
  });
}

/** They are deleted at `time`, unless a pipeline refers to them by then. */
export async function expireFiles({ orm }: Queryable, ids: string[], time: number): Promise<void> {
  if (ids.length === 0) return;
  await orm
    .update(files)
    .set({ expiresAt: time })
    .where(sql`id = any(${sql.param(ids)}::uuid[])`);
}

export async function findFile({ orm, now }: Queryable, id: string): Promise<StoredFile | undefined> {
  const isKept = sql`size is not null and (expires_at is null or expires_at > ${now()} or ${isReferredTo})`;
  const [file] = await orm
    .select()
    .from(files)
    .where(and(eq(files.id, id), isKept));
  return file;
}

// Returns a row for each slice, because pg would regrow its buffer many times for one long row. `|| ''` makes Postgres
// decompress the chunk once, and not once for each slice.
const selectChunk = statement(sql`
  select encode(substring(bytes from start for ${SLICE_BYTES}), 'base64') as slice
  from (
    select bytes || '' as bytes from ${fileChunks}
    where content_id = ${param('contentId')} and position = ${param('position')} offset 0) chunk,
  generate_series(1, octet_length(bytes), ${SLICE_BYTES}) start`);

/** Reads a chunk into a buffer of `CHUNK_BYTES`, and gives its size: 0 where there is none. */
export async function readChunk(database: Queryable, contentId: string, position: number, into: Buffer) {
  const rows = await database.run<{ slice: string }>(selectChunk, { contentId, position });
  // Emptied, because pg's results stay reachable until a full collection, and would pile up in the old generation.
  return rows.splice(0).reduce((size, { slice }) => size + into.write(slice, size, 'base64'), 0);
}

const lockExpired = statement(sql`select id ${fromDue(files.expiresAt, SWEEP_PAGE)}`);

const sweep = statement(sql`
  with gone as (delete from ${files} where id = any(${givenIds}) and not ${isReferredTo} returning content_id),
    chunks_gone as (delete from ${fileChunks} where content_id = any(array(select content_id from gone)))
  update ${files} set expires_at = null where id = any(${givenIds}) and ${isReferredTo}`);

/** Deletes a few of the expired files that nothing refers to, and tells whether more may be left. */
export function sweepFiles(database: Database, now: number): Promise<boolean> {
  return database.transaction(async (tx) => {
    // Locking is a separate statement, so that the next one's snapshot includes any purge that held these locks.
    const ids = (await tx.run<{ id: string }>(lockExpired, { now })).map(({ id }) => id);
    if (ids.length > 0) await tx.run(sweep, { ids });
    return ids.length === SWEEP_PAGE;
  });
}
