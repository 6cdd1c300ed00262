/**
 * JSON is stored as text: `jsonb` refuses NUL and rewrites numbers. Times are epoch milliseconds. A row has columns
 * for what queries filter on, and the rest of the engine's value in `detail`. There are no foreign keys: they would
 * cost a look-up and a lock for each row of each commit.
 */
import { sql } from 'drizzle-orm';
import {
  bigint,
  bigserial,
  boolean,
  customType,
  index,
  integer,
  pgSchema,
  primaryKey,
  text,
  uniqueIndex,
  uuid,
} from 'drizzle-orm/pg-core';
import { BULK_STATUSES, PHASES, TASK_STATUSES } from '../common/statuses.ts';

export const shiftline = pgSchema('shiftline');

const bytea = customType<{ data: Buffer }>({ dataType: () => 'bytea' });
const millis = (name: string) => bigint(name, { mode: 'number' });

export const plans = shiftline.table(
  'plans',
  {
    id: uuid('id').primaryKey(),
    name: text('name').notNull(),
    /** Null for a child plan written inline in another, which is never listed or started by name. */
    version: integer('version'),
    /** JSON text, like the definition. */
    description: text('description').notNull(),
    definition: text('definition').notNull(),
    isDeprecated: boolean('is_deprecated').notNull().default(false),
    createdAt: millis('created_at').notNull(),
  },
  (table) => [uniqueIndex('plans_name_version').on(table.name, table.version)],
);

export const pipelines = shiftline.table(
  'pipelines',
  {
    id: uuid('id').primaryKey(),
    /** Raised by every commit that touches the pipeline or its tasks; a commit that read an older one is void. */
    version: integer('version').notNull(),
    /** No task last written before this version can still matter, so loading skips a long loop's past. */
    tasksFromVersion: integer('tasks_from_version').notNull(),
    /** Closed tasks matter from this visit on. */
    tasksFromSequence: integer('tasks_from_sequence').notNull(),
    planId: uuid('plan_id').notNull(),
    planName: text('plan_name').notNull(),
    state: text('state').notNull(),
    phase: text('phase', { enum: PHASES }).notNull(),
    sequence: integer('sequence').notNull(),
    correlationId: text('correlation_id'),
    wakeAt: millis('wake_at'),
    enteredAt: millis('entered_at').notNull(),
    createdAt: millis('created_at').notNull(),
    updatedAt: millis('updated_at').notNull(),
    endedAt: millis('ended_at'),
    /** When retention next looks at it. Null unless it has ended, under a plan with a `retention`. */
    purgeAt: millis('purge_at'),
    params: text('params').notNull(),
    results: text('results').notNull(),
    detail: text('detail').notNull(),
  },
  (table) => [
    // No id is null. The primary key cannot give this order, so the planner never walks it in this index's stead.
    index('pipelines_by_place').on(table.planId, table.state, table.phase, table.id.nullsFirst()),
    index('pipelines_waiting').on(table.planId, table.state, table.enteredAt).where(sql`${table.endedAt} is null`),
    index('pipelines_expiring').on(table.purgeAt).where(sql`${table.purgeAt} is not null`),
    index('pipelines_by_correlation').on(table.correlationId).where(sql`${table.correlationId} is not null`),
    index('pipelines_due').on(table.wakeAt).where(sql`${table.wakeAt} is not null`),
  ],
);

/** A task is also its own outbox entry: see `sendAt`. */
export const tasks = shiftline.table(
  'tasks',
  {
    id: uuid('id').primaryKey(),
    pipelineId: uuid('pipeline_id').notNull(),
    /** The pipeline's version that last wrote it, so that a replica can load only what it has missed. */
    version: integer('version').notNull(),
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
    /** When its latest attempt began, unless that was the moment that it was made. */
    releasedAt: millis('released_at'),
    payload: text('payload'),
    detail: text('detail').notNull(),
  },
  (table) => [
    index('tasks_by_pipeline').on(table.pipelineId, table.version),
    index('tasks_unsent').on(table.queueName, table.sendAt).where(sql`${table.sendAt} is not null`),
    index('tasks_due').on(table.dueAt).where(sql`${table.dueAt} is not null`),
    // A task that is reported before it has been marked as sent, as most are, never enters this one.
    index('tasks_unfinished')
      .on(table.status, table.queueName, table.id.nullsFirst())
      .where(sql`${table.status} <> 'done' and ${table.sendAt} is null`),
  ],
);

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

/**
 * Things that may happen once: an idempotency key, a correlation id, the use of a keyed signal. The loser of a race
 * for one fails on the primary key, and is decided again.
 */
export const receipts = shiftline.table(
  'receipts',
  {
    /** A hash, whatever the size of what it stands for. */
    key: text('key').primaryKey(),
    /** A hash of the request, to tell a repeat from a conflict. */
    fingerprint: text('fingerprint').notNull(),
    /** What the first request acted on. */
    subjectId: uuid('subject_id').notNull(),
    expiresAt: millis('expires_at'),
  },
  (table) => [index('receipts_expiring').on(table.expiresAt).where(sql`${table.expiresAt} is not null`)],
);

/** The outbox for work across pipelines. A letter is written with its cause, and deleted with its effect. */
export const letters = shiftline.table(
  'letters',
  {
    id: uuid('id').primaryKey(),
    /** The letter that must be delivered before this one. */
    afterId: uuid('after_id'),
    /** The pipeline that wrote it, which is not purged before it has been delivered. */
    senderId: uuid('sender_id'),
    /** When any replica may deliver it, because its writer evidently has not. */
    dueAt: millis('due_at').notNull(),
    body: text('body').notNull(),
  },
  (table) => [index('letters_due').on(table.dueAt)],
);

/** Signals sent to a key, until a pipeline uses them. */
export const signals = shiftline.table(
  'signals',
  {
    id: uuid('id').primaryKey(),
    /** The signal's name and key. */
    address: text('address').notNull(),
    payload: text('payload').notNull(),
    expiresAt: millis('expires_at').notNull(),
  },
  (table) => [index('signals_by_address').on(table.address, table.id), index('signals_expiring').on(table.expiresAt)],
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
    // A hash has no order, so the planner never walks it for a key's pipelines.
    index('lookups_by_pipeline').using('hash', table.pipelineId),
  ],
);

/** Places under a concurrency or rate limit: asked for by a held task, then granted in order. */
export const permits = shiftline.table(
  'permits',
  {
    id: uuid('id').primaryKey(),
    key: text('key').notNull(),
    pipelineId: uuid('pipeline_id').notNull(),
    taskId: uuid('task_id').notNull(),
    max: integer('max').notNull(),
    /** A rate's window. Null for concurrency. */
    perMs: millis('per_ms'),
    granted: boolean('granted').notNull(),
    /** When a used rate permit stops counting. */
    expiresAt: millis('expires_at'),
  },
  (table) => [
    index('permits_waiting').on(table.key, table.id).where(sql`not ${table.granted}`),
    index('permits_granted').on(table.key).where(sql`${table.granted}`),
    index('permits_expiring').on(table.expiresAt).where(sql`${table.expiresAt} is not null`),
  ],
);

/** What each commit adds to `counts` and `throughput`. Commits only append here, so none waits for another. */
export const tallies = shiftline.table('tallies', {
  planId: uuid('plan_id').notNull(),
  state: text('state').notNull(),
  phase: text('phase', { enum: PHASES }).notNull(),
  change: integer('change').notNull(),
  started: integer('started').notNull(),
  /** Pipelines that came into the phase from another, or began in it. */
  arrived: integer('arrived').notNull(),
  at: millis('at').notNull(),
});

/** How many pipelines are in each place, less the tallies not yet folded in. */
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

/** The triggers and the MCP tool of each plan name's newest live version, rewritten with every change of versions. */
export const entrances = shiftline.table(
  'entrances',
  {
    kind: text('kind', { enum: ['cron', 'event', 'queue', 'mcp'] }).notNull(),
    /** The event's or the queue's name, or a hash of the schedule. */
    key: text('key').notNull(),
    planName: text('plan_name').notNull(),
    planId: uuid('plan_id').notNull(),
    /** The rest is a schedule's. */
    trigger: text('trigger'),
    tickAt: millis('tick_at'),
    /** The tick, or the end of the lease of the replica that is firing it. */
    dueAt: millis('due_at'),
    lastPipelineId: uuid('last_pipeline_id'),
  },
  (table) => [
    primaryKey({ columns: [table.kind, table.key, table.planName] }),
    index('entrances_by_plan').on(table.planName),
    index('entrances_due').on(table.dueAt).where(sql`${table.dueAt} is not null`),
  ],
);

/** Events that the broker has not confirmed. */
export const unsentEvents = shiftline.table(
  'unsent_events',
  { id: uuid('id').primaryKey(), dueAt: millis('due_at').notNull(), body: text('body').notNull() },
  (table) => [index('unsent_events_due').on(table.dueAt)],
);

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

/** The order in which transactions were committed, a batch to a row. See `feed/append.ts`. */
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
