import { sql } from 'drizzle-orm';
import { bigint, bigserial, boolean, index, integer, primaryKey, text, uuid } from 'drizzle-orm/pg-core';
import { PHASES, TASK_STATUSES } from '../../common/model/statuses.ts';
import { leasedUntil, millis, planOfWork, shiftline } from './shared.ts';

/** About how much must be read from `pipelineData` to make a row whole. Reads are bounded by it. */
const referencedBytes = (name: string) => integer(name).notNull().default(0);

export const pipelines = shiftline.table(
  'pipelines',
  {
    id: uuid('id').primaryKey(),
    /** Raised by every commit that touches the pipeline or its tasks; one that read an older version writes nothing. */
    version: integer('version').notNull(),

    planId: uuid('plan_id').notNull(),
    planName: text('plan_name').notNull(),
    state: text('state').notNull(),
    phase: text('phase', { enum: PHASES }).notNull(),
    sequence: integer('sequence').notNull(),
    correlationId: text('correlation_id'),
    wakeAt: millis('wake_at'),
    leasedUntil: leasedUntil(),
    /** The model's `setAside`, as JSON. It has a column so that it can be set without reading the pipeline. */
    setAside: text('set_aside'),
    enteredAt: millis('entered_at').notNull(),
    createdAt: millis('created_at').notNull(),
    updatedAt: millis('updated_at').notNull(),
    endedAt: millis('ended_at'),
    /** When retention next looks at it. Null unless it has ended, under a plan with a `retention`. */
    purgeAt: millis('purge_at'),
    /** The latest revision of its params and results, which are in `pipelineData`. */
    revision: integer('revision').notNull().default(0),
    /** Null while `detail` is whole. A large one is in `pipelineData`, from this version on: see `../data/details.ts`. */
    detailFrom: integer('detail_from'),
    referencedBytes: referencedBytes('referenced_bytes'),
    detail: text('detail').notNull(),
  },
  (table) => [
    // No id is null: `nullsFirst` is only an order that the primary key lacks, so that the planner must use this index.
    index('pipelines_by_place').on(table.planId, table.state, table.phase, table.id.nullsFirst()),
    index('pipelines_waiting').on(table.planId, table.state, table.enteredAt).where(sql`${table.endedAt} is null`),
    index('pipelines_expiring').on(table.purgeAt).where(sql`${table.purgeAt} is not null`),
    index('pipelines_by_correlation').on(table.correlationId).where(sql`${table.correlationId} is not null`),
    index('pipelines_due').on(table.planName, table.wakeAt).where(sql`${table.wakeAt} is not null`),
  ],
);

/** All that is large, or grows, in a pipeline. Rows are only added, and other tables refer to them: see `../data`. */
export const pipelineData = shiftline.table(
  'pipeline_data',
  {
    pipelineId: uuid('pipeline_id').notNull(),
    /** `values` are large parts of tasks and transactions that are neither a param nor a result. */
    scope: text('scope', { enum: ['params', 'results', 'values', 'details'] }).notNull(),
    name: text('name').notNull(),
    /** The order of changes to params and results; 0 for what version 0.1.0 stored. In other scopes, a `version`. */
    revision: integer('revision').notNull(),
    /** The order within one revision. */
    position: integer('position').notNull(),
    sequence: integer('sequence').notNull(),
    createdAt: millis('created_at').notNull(),
    /** Null where a result was removed. */
    value: text('value'),
  },
  (table) => [primaryKey({ columns: [table.pipelineId, table.scope, table.name, table.revision] })],
);

/** An id made from the time of a task's release, which sorts it among the journal's entries. */
export const releaseId = sql`((lpad(to_hex(released_at), 12, '0') || 'ffff' || right(replace(id::text, '-', ''), 16))::uuid)`;

/**
 * What is known of an attempt that has not been reported.
 *
 * - `refused`: the broker will not take its message.
 * - `sent`: the broker has confirmed its message.
 * - `taken`: a consumer has polled it, claimed it or sent a heartbeat.
 * - `resent`: it is back in the outbox.
 * - `imported`: it was sent to a broker, and its store has since moved to where there may be none.
 * - `overdue`: it has been silent for too long, and is not waiting its turn.
 * - `stalled`: it was `taken`, and has since been silent for too long. It counts as overdue.
 * - `unknown`: it has been silent for too long, and its queue cannot be looked at. It counts as overdue meanwhile.
 * - `ignored`: it would be overdue, but nothing waits for it.
 */
export const WATCH_STATES = [
  'refused',
  'sent',
  'taken',
  'resent',
  'imported',
  'overdue',
  'stalled',
  'unknown',
  'ignored',
] as const;
export type WatchState = (typeof WATCH_STATES)[number];

/** Only `../outboxes` writes these, and a task that is reported quickly never gets them. */
const watchColumns = {
  /** The attempt that the others describe. So a commit that starts the next one need not clear them. */
  watchedAttempt: integer('watched_attempt'),
  watch: text('watch', { enum: WATCH_STATES }),
  /** When it was sent, first refused, or last heard of. */
  silentSince: millis('silent_since'),
  /** The `generation` of its queue when it was sent. */
  queueGeneration: integer('queue_generation'),
  /** False once an idle queue is no reason to resend it. */
  mayResend: boolean('may_resend'),
  refusal: text('refusal'),
};
export type WatchColumn = keyof typeof watchColumns;
export const WATCH_COLUMNS = Object.keys(watchColumns) as WatchColumn[];

export const isWatched = sql`status = 'open' and watched_attempt = attempt and watch is not null`;
export const isOverdue = sql`status = 'open' and watched_attempt = attempt and watch in ('overdue', 'stalled', 'unknown')`;

/** A task is also its own outbox entry: see `sendAt`. */
export const tasks = shiftline.table(
  'tasks',
  {
    id: uuid('id').primaryKey(),
    pipelineId: uuid('pipeline_id').notNull(),
    sequence: integer('sequence').notNull(),
    /** It matters to the engine even after its visit. */
    pinned: boolean('pinned').notNull(),
    queueName: text('queue_name'),
    status: text('status', { enum: TASK_STATUSES }).notNull(),
    attempt: integer('attempt').notNull(),
    /** When anyone may publish its message, or hand it to a poller. Null once the broker has it, or it is not open. */
    sendAt: millis('send_at'),
    /** The lease that its poller asked for, which a heartbeat renews. */
    leaseMs: millis('lease_ms'),
    dueAt: millis('due_at'),
    leasedUntil: leasedUntil(),
    planName: planOfWork(),
    /** When its latest attempt began, unless that was the moment that it was made. */
    releasedAt: millis('released_at'),
    payload: text('payload'),
    payloadReferencedBytes: referencedBytes('payload_referenced_bytes'),
    referencedBytes: referencedBytes('referenced_bytes'),
    detail: text('detail').notNull(),
    ...watchColumns,
  },
  (table) => [
    // Without `id`: while the table is small, the planner would as soon scan this whole index for one id, and keep that plan.
    index('tasks_by_visit').on(table.pipelineId, table.sequence),
    // For the timeline. Most tasks are released as they are made, and never enter it.
    index('tasks_by_release').on(table.pipelineId, releaseId).where(sql`${table.releasedAt} is not null`),
    index('tasks_unsent').on(table.queueName, table.sendAt).where(sql`${table.sendAt} is not null`),
    index('tasks_due').on(table.planName, table.dueAt).where(sql`${table.dueAt} is not null`),
    // A task that is reported before it has been marked as sent, as most are, never enters this one.
    index('tasks_unfinished')
      .on(table.status, table.queueName, table.id.nullsFirst())
      .where(sql`${table.status} <> 'done' and ${table.sendAt} is null`),
    index('tasks_watched')
      .on(table.queueName, table.queueGeneration, table.mayResend, table.watch, table.silentSince)
      .where(isWatched),
    index('tasks_overdue').on(table.pipelineId).where(isOverdue),
  ],
);

/** Finds pipelines by something other than their id, such as the address of a signal that they wait for. */
export const lookups = shiftline.table(
  'lookups',
  {
    key: text('key').notNull(),
    pipelineId: uuid('pipeline_id').notNull(),
  },
  (table) => [
    primaryKey({ columns: [table.key, table.pipelineId] }),
    // A hash index has no order, so the planner cannot choose it over the primary key to list one key's pipelines.
    index('lookups_by_pipeline').using('hash', table.pipelineId),
  ],
);

export const transactions = shiftline.table(
  'transactions',
  {
    id: uuid('id').notNull(),
    pipelineId: uuid('pipeline_id').notNull(),
    sequence: integer('sequence').notNull(),
    createdAt: millis('created_at').notNull(),
    referencedBytes: referencedBytes('referenced_bytes'),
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

/** The order in which transactions were committed, a batch to a row. See `appendToFeed` in `../commit`. */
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

/** What each commit adds to `counts` and `throughput`. Commits only append here, so none waits for another. */
export const countDeltas = shiftline.table('count_deltas', {
  id: bigint('id', { mode: 'number' }).primaryKey().generatedAlwaysAsIdentity(),
  planId: uuid('plan_id').notNull(),
  state: text('state').notNull(),
  phase: text('phase', { enum: PHASES }).notNull(),
  change: integer('change').notNull(),
  started: integer('started').notNull(),
  /** Pipelines that came into the phase from another, or began in it. */
  arrived: integer('arrived').notNull(),
  at: millis('at').notNull(),
});

/** How many pipelines each plan version has, by state and phase. Add `countDeltas` for the current figure. */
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
