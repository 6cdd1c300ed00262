import { sql } from 'drizzle-orm';
import { index, integer, primaryKey, text, uuid } from 'drizzle-orm/pg-core';
import { BULK_STATUSES } from '../../common/model/statuses.ts';
import { leasedUntil, millis, shiftline } from './shared.ts';

/** One act over many pipelines. Any replica takes its next page, so all its progress is stored here. */
export const bulkJobs = shiftline.table(
  'bulk_jobs',
  {
    id: uuid('id').primaryKey(),
    status: text('status', { enum: BULK_STATUSES }).notNull(),
    /** Raised with each page; a replica that worked from an older one has its counts thrown away. */
    version: integer('version').notNull(),
    /** When any replica may take it up. Null once it has ended. */
    dueAt: millis('due_at'),
    leasedUntil: leasedUntil(),
    createdAt: millis('created_at').notNull(),
    updatedAt: millis('updated_at').notNull(),
    request: text('request').notNull(),
    progress: text('progress').notNull(),
  },
  (table) => [index('bulk_jobs_due').on(table.dueAt).where(sql`${table.dueAt} is not null`)],
);

/** The pipelines that were counted for one act. A dry run leaves one for the job that follows. */
export const bulkSelections = shiftline.table(
  'bulk_selections',
  {
    id: uuid('id').primaryKey(),
    /** A hash of the op and the filter that it was counted for. */
    fingerprint: text('fingerprint').notNull(),
    size: integer('size').notNull(),
    jobId: uuid('job_id')
      .unique()
      .references(() => bulkJobs.id, { onDelete: 'cascade', onUpdate: 'cascade' }),
    /** Null once a job has it. */
    expiresAt: millis('expires_at'),
  },
  (table) => [index('bulk_selections_expiring').on(table.expiresAt).where(sql`${table.expiresAt} is not null`)],
);

/** A selection's pipelines, a page to a row, which takes about 20 bytes for each. */
export const bulkPages = shiftline.table(
  'bulk_pages',
  {
    selectionId: uuid('selection_id')
      .notNull()
      .references(() => bulkSelections.id, { onDelete: 'cascade' }),
    number: integer('number').notNull(),
    pipelineIds: uuid('pipeline_ids').array().notNull(),
    /** The `sequence` at which each was counted. */
    sequences: integer('sequences').array().notNull(),
  },
  (table) => [primaryKey({ columns: [table.selectionId, table.number] })],
);
