import { sql } from 'drizzle-orm';
import { customType, index, integer, primaryKey, text, uuid } from 'drizzle-orm/pg-core';
import { millis, shiftline } from './shared.ts';

const bytea = customType<{ data: Buffer }>({ dataType: () => 'bytea' });

export const files = shiftline.table(
  'files',
  {
    id: uuid('id').primaryKey(),
    /** The key of its chunks. It can differ from `id`, which a repeatable upload learns only when it is complete. */
    contentId: uuid('content_id').notNull(),
    name: text('name').notNull(),
    contentType: text('content_type').notNull(),
    /** Null until the upload is whole. */
    size: integer('size'),
    sha256: text('sha256'),
    /** When it is deleted, unless a pipeline then refers to it. Purging such a pipeline sets this again. */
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
