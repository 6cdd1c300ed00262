import { bigint, bigserial, integer, primaryKey, text, uuid } from 'drizzle-orm/pg-core';
import { millis, shiftline } from './shared.ts';

export const transactions = shiftline.table(
  'transactions',
  {
    id: uuid('id').notNull(),
    pipelineId: uuid('pipeline_id').notNull(),
    sequence: integer('sequence').notNull(),
    createdAt: millis('created_at').notNull(),
    detail: text('detail').notNull(),
  },
  (table) => [primaryKey({ columns: [table.pipelineId, table.sequence] })],
);

export const journal = shiftline.table(
  'journal',
  {
    id: uuid('id').notNull(),
    pipelineId: uuid('pipeline_id').notNull(),
    detail: text('detail').notNull(),
  },
  (table) => [primaryKey({ columns: [table.pipelineId, table.id] })],
);

/** The order in which transactions were committed, a batch to a row. See `../feed/append.ts`. */
export const feed = shiftline.table(
  'feed',
  {
    position: bigint('position', { mode: 'number' }).notNull(),
    serial: bigserial('serial', { mode: 'number' }).notNull(),
    createdAt: millis('created_at').notNull(),
    pipelineIds: uuid('pipeline_ids').array().notNull(),
    sequences: integer('sequences').array().notNull(),
  },
  (table) => [primaryKey({ columns: [table.position, table.serial] })],
);

/** How far the feed has been dropped, so that a reader who comes too late is told. */
export const feedTrims = shiftline.table('feed_trims', {
  position: bigint('position', { mode: 'number' }).primaryKey(),
});
