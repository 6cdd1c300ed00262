import { sql } from 'drizzle-orm';
import { bigint, boolean, check, index, integer, primaryKey, text, uuid } from 'drizzle-orm/pg-core';
import { MAX_BYTES_AT_KEY, MAX_SIGNALS_AT_KEY } from '../../common/model/limits.ts';
import { leasedUntil, millis, planOfWork, shiftline } from './shared.ts';

/**
 * Things that may happen once: an idempotency key, a correlation id, the use of a keyed signal. The loser of a race
 * for one fails on the primary key, and is decided again.
 */
export const idempotencyRecords = shiftline.table(
  'idempotency_records',
  {
    /** A hash, whatever the size of what it stands for. */
    key: text('key').primaryKey(),
    /** A hash of the request, to tell a repeat from a conflict. */
    fingerprint: text('fingerprint').notNull(),
    /** What the first request acted on. */
    subjectId: uuid('subject_id').notNull(),
    expiresAt: millis('expires_at'),
  },
  (table) => [index('idempotency_records_expiring').on(table.expiresAt).where(sql`${table.expiresAt} is not null`)],
);

const total = (name: string) => bigint(name, { mode: 'number' });

/** Signals sent to a key, until a pipeline uses them. */
export const signals = shiftline.table(
  'signals',
  {
    id: uuid('id').primaryKey(),
    /** A hash of its name and key. */
    address: text('address').notNull(),
    /** Null, like `key` and `sender`, where version 0.1.0 stored it. */
    name: text('name'),
    key: text('key'),
    sender: text('sender'),
    /** For a trigger's signal: the plan whose pipelines alone may use it. */
    planName: text('plan_name'),
    payload: text('payload').notNull(),
    expiresAt: millis('expires_at').notNull(),
    hasOwnTtl: boolean('has_own_ttl').notNull().default(false),
    /** Drawn while its row in `signalKeys` is locked, so at one key it grows in the order of the commits. */
    position: total('position').generatedByDefaultAsIdentity(),
  },
  (table) => [
    index('signals_by_address').on(table.address, table.id),
    index('signals_in_order').on(table.address, table.position),
    index('signals_by_name').on(table.name, table.id),
    index('signals_by_key').on(table.key, table.id),
    index('signals_expiring').on(table.expiresAt),
  ],
);

export const KEY_HAS_ROOM = 'signal_keys_have_room';

/**
 * What has been sent to each key, and how much of that is known to have gone. Of two replicas that race for a key's
 * last place, the second fails on the check, and is decided again.
 */
export const signalKeys = shiftline.table(
  'signal_keys',
  {
    address: text('address').primaryKey(),
    sentCount: total('sent_count').notNull(),
    sentBytes: total('sent_bytes').notNull(),
    goneCount: total('gone_count').notNull().default(0),
    goneBytes: total('gone_bytes').notNull().default(0),
    /** When the last of its signals expires. */
    expiresAt: millis('expires_at').notNull(),
  },
  (table) => [
    index('signal_keys_expiring').on(table.expiresAt),
    check(
      KEY_HAS_ROOM,
      sql.raw(`sent_count - gone_count <= ${MAX_SIGNALS_AT_KEY} and sent_bytes - gone_bytes <= ${MAX_BYTES_AT_KEY}`),
    ),
  ],
);

/** Pipelines that have stopped listening to a key. A late signal for one must not reach the key's next listener. */
export const pastListeners = shiftline.table(
  'past_listeners',
  {
    /** A hash of `address` and `originId`. */
    id: text('id').primaryKey(),
    address: text('address').notNull(),
    originId: uuid('origin_id').notNull(),
    planName: text('plan_name'),
    expiresAt: millis('expires_at').notNull(),
  },
  (table) => [
    index('past_listeners_by_address').on(table.address, table.expiresAt),
    index('past_listeners_expiring').on(table.expiresAt),
  ],
);

/** Permission to run under a concurrency or rate limit. A held task asks for one, and they are granted in order. */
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

/** The outbox for work across pipelines. An outbox message is written with its cause, and deleted with its effect. */
export const outboxMessages = shiftline.table(
  'outbox_messages',
  {
    id: uuid('id').primaryKey(),
    /** The outbox message that must be delivered before this one. */
    afterId: uuid('after_id'),
    /** The pipeline that wrote it, which is not purged before it has been delivered. */
    senderId: uuid('sender_id'),
    /** When any replica may deliver it, if the one that wrote it has not done so by then. */
    dueAt: millis('due_at').notNull(),
    leasedUntil: leasedUntil(),
    planName: planOfWork(),
    /** The pipeline with which it has been set aside. It is not due until that one is taken up again. */
    heldFor: uuid('held_for'),
    body: text('body').notNull(),
  },
  (table) => [
    index('outbox_messages_due').on(table.planName, table.dueAt, table.id),
    index('outbox_messages_held').on(table.heldFor).where(sql`${table.heldFor} is not null`),
  ],
);

/**
 * Work that an earlier taker did not finish is recorded here while a replica runs it. A row that outlives its lease
 * shows that the replica died meanwhile.
 */
export const trials = shiftline.table(
  'trials',
  {
    /** Shared by the commands of one batch. */
    id: uuid('id').notNull(),
    /** The id of the command's pipeline, or a hash that stands for a start or a bulk job's act. */
    subject: text('subject').notNull(),
    /** Tells the commands of one subject apart. */
    work: text('work').notNull(),
    /** The replica ran no other command at the time. */
    isAlone: boolean('is_alone').notNull(),
    leasedUntil: leasedUntil().notNull(),
  },
  (table) => [
    primaryKey({ columns: [table.id, table.subject, table.work] }),
    index('trials_by_subject').on(table.subject, table.work),
  ],
);

/** Events that the broker has not confirmed. */
export const unsentEvents = shiftline.table(
  'unsent_events',
  { id: uuid('id').primaryKey(), dueAt: millis('due_at').notNull(), body: text('body').notNull() },
  (table) => [index('unsent_events_due').on(table.dueAt)],
);
