import { sql } from 'drizzle-orm';
import { customType, index, integer, primaryKey, text, uuid } from 'drizzle-orm/pg-core';
import { millis, shiftline } from './shared.ts';

const bytea = customType<{ data: Buffer }>({ dataType: () => 'bytea' });

export const files = shiftline.table(
  'files',
  {
    id: uuid('id').primaryKey(),
    /** What its chunks are stored under: a repeatable upload's id is known only at its end. */
    contentId: uuid('content_id').notNull(),
    name: text('name').notNull(),
    contentType: text('content_type').notNull(),
    /** Null until the upload is whole. */
    size: integer('size'),
    sha256: text('sha256'),
    /** When it goes, unless `lookups` then has a pipeline that refers to it. A purge of such a pipeline sets it. */
    expiresAt: millis('expires_at'),
  },
  (table) => [index('files_expiring').on(table.expiresAt).where(sql`${table.expiresAt} is not null`)],
);

export const fileChunks = shiftline.table(
  'file_chunks',
  {
    contentId: uuid('content_id').notNull(),
    position: integer('position').notNull(),
    bytes: bytea('bytes').notNull(),
  },
  (table) => [primaryKey({ columns: [table.contentId, table.position] })],
);
