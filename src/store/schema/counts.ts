import { bigint, integer, primaryKey, text, uuid } from 'drizzle-orm/pg-core';
import { PHASES } from '../../common/statuses.ts';
import { millis, shiftline } from './shared.ts';

/** What each commit adds to `counts` and `throughput`. Commits only append here, so none waits for another. */
export const countDeltas = shiftline.table('tallies', {
  planId: uuid('plan_id').notNull(),
  state: text('state').notNull(),
  phase: text('phase', { enum: PHASES }).notNull(),
  change: integer('change').notNull(),
  started: integer('started').notNull(),
  /** Pipelines that came into the phase from another, or began in it. */
  arrived: integer('arrived').notNull(),
  at: millis('at').notNull(),
});

/** How many pipelines are in each place, less the count deltas not yet folded in. */
export const counts = shiftline.table(
  'counts',
  {
    planId: uuid('plan_id').notNull(),
    state: text('state').notNull(),
    phase: text('phase', { enum: PHASES }).notNull(),
    pipelines: bigint('pipelines', { mode: 'number' }).notNull(),
  },
  (table) => [primaryKey({ columns: [table.planId, table.state, table.phase] })],
);

/** The last hour, by minute. */
export const throughput = shiftline.table('throughput', {
  minute: millis('minute').primaryKey(),
  started: integer('started').notNull(),
  completed: integer('completed').notNull(),
  failed: integer('failed').notNull(),
  cancelled: integer('cancelled').notNull(),
});
