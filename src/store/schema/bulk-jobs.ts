import { sql } from 'drizzle-orm';
import { index, integer, text, uuid } from 'drizzle-orm/pg-core';
import { BULK_STATUSES } from '../../common/statuses.ts';
import { millis, shiftline } from './shared.ts';

/** One act over many pipelines. Any replica takes its next page, so nothing of it lives in memory alone. */
export const bulkJobs = shiftline.table(
  'bulk_jobs',
  {
    id: uuid('id').primaryKey(),
    status: text('status', { enum: BULK_STATUSES }).notNull(),
    /** Raised with each page; a replica that worked from an older one has its counts thrown away. */
    version: integer('version').notNull(),
    /** When any replica may take it up. Null once it has ended. */
    dueAt: millis('due_at'),
    createdAt: millis('created_at').notNull(),
    updatedAt: millis('updated_at').notNull(),
    request: text('request').notNull(),
    progress: text('progress').notNull(),
  },
  (table) => [index('bulk_jobs_due').on(table.dueAt).where(sql`${table.dueAt} is not null`)],
);
