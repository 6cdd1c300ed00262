/**
 * Every kind of row that a commit can write. Postgres runs each data-modifying CTE whatever the others do, so each
 * must check for itself that its pipeline's guarded write went through, or a race's loser would still take effect.
 */

import { type Column, getTableColumns, type SQL, sql, type Table } from 'drizzle-orm';
import type { Owned } from '../../rules/batch.ts';
import { newestLive } from '../plans/catalog.ts';
import {
  files,
  idempotencyRecords,
  journal,
  lookups,
  outboxMessages,
  pastListeners,
  permits,
  pipelineData,
  pipelines,
  signalKeys,
  signals,
  tasks,
  transactions,
  WATCH_COLUMNS,
} from '../schema/index.ts';
import { type Field, RowSet } from './row-set.ts';

export interface Part<Row> {
  rows: RowSet<Row>;
  statementOn(source: SQL): SQL;
}

type RowOf<T extends Table, Keys extends keyof T['$inferSelect'] = keyof T['$inferSelect']> = Pick<
  T['$inferSelect'],
  Keys
>;
type KeyOf<T extends Table> = keyof T['$inferSelect'] & string;

// With the `or`, Postgres hashes `written` once. A bare `in` would become a join that scans it for each row.
const wasWritten = (id: SQL) => sql`(${id} is null or ${id} in (select id from written))`;
const ownerWasWritten = wasWritten(sql`given.owner`);

let partCount = 0;
function part<Row>(columns: Record<string, Field>, statementOn: (source: SQL) => SQL): Part<Row> {
  return { rows: new RowSet(`part${partCount++}`, columns), statementOn };
}

function pick(table: Table, keys?: readonly string[]): Record<string, Column> {
  return Object.fromEntries(Object.entries(getTableColumns(table)).filter(([key]) => !keys || keys.includes(key)));
}

function eachColumn(table: Table, keys: readonly string[] | undefined, write: (name: string) => string, glue = ', ') {
  return sql.raw(
    Object.values(pick(table, keys))
      .map((column) => write(`"${column.name}"`))
      .join(glue),
  );
}

const names = (table: Table, keys?: readonly string[]) => eachColumn(table, keys, (name) => name);
const assignments = (table: Table, keys: readonly string[]) =>
  eachColumn(table, keys, (name) => `${name} = given.${name}`);
const withOwner = (table: Table, keys?: readonly string[]) => ({ ...pick(table, keys), owner: 'uuid' });

const insertion = (table: Table, condition: SQL, ending: SQL, keys?: readonly string[]) => (source: SQL) =>
  sql`insert into ${table} (${names(table, keys)}) select ${names(table, keys)} from ${source} where ${condition} ${ending}`;

function insertInto<T extends Table>(table: T) {
  return part<Owned<RowOf<T>>>(withOwner(table), insertion(table, ownerWasWritten, sql``));
}

/** For rows whose owner is their `pipelineId`. */
function insertForPipeline<T extends Table, Unset extends string = never>(
  table: T,
  ending = sql``,
  unset: Unset[] = [],
) {
  const keys = Object.keys(pick(table)).filter((key) => !unset.includes(key as Unset));
  return part<Omit<RowOf<T>, Unset>>(
    pick(table, keys),
    insertion(table, wasWritten(sql`given.pipeline_id`), ending, keys),
  );
}

function deleteFrom<T extends Table, Key extends KeyOf<T>>(table: T, ...keys: Key[]) {
  const matches = eachColumn(table, keys, (name) => `stored.${name} = given.${name}`, ' and ');
  return part<Owned<RowOf<T, Key>>>(
    withOwner(table, keys),
    (source) => sql`delete from ${table} stored using ${source} where ${matches} and ${ownerWasWritten}`,
  );
}

const PIPELINE_CHANGES = [
  ...['version', 'revision', 'detailFrom', 'referencedBytes', 'planId', 'state', 'phase', 'sequence'],
  ...['wakeAt', 'enteredAt', 'updatedAt', 'endedAt', 'purgeAt', 'setAside', 'detail'],
] as const;

/**
 * These two check for a race, and every other part depends on their result. Each returns the pipelines that it wrote,
 * with their plan, state and phase before and after, for the count deltas.
 */
export const PIPELINE_PARTS = {
  // A child's id is fixed beforehand, so a repeated start conflicts with the first one and writes nothing.
  newPipelines: part<RowOf<typeof pipelines> & { assumed: boolean }>(
    { ...pick(pipelines), assumed: 'boolean' },
    (source) => sql`
      insert into ${pipelines} (${names(pipelines)}) select ${names(pipelines)} from ${source}
      where not given.assumed or given.plan_id = ${newestLive(sql`given.plan_name`)}
      on conflict (id) do nothing returning id, updated_at, plan_id, state, phase,
        null::uuid as old_plan_id, null::text as old_state, null::text as old_phase`,
  ),
  changedPipelines: part<RowOf<typeof pipelines, 'id' | (typeof PIPELINE_CHANGES)[number]>>(
    pick(pipelines, ['id', ...PIPELINE_CHANGES]),
    (source) => sql`
      update ${pipelines} stored set ${assignments(pipelines, PIPELINE_CHANGES)}
      from ${source}, lateral (select plan_id, state, phase from ${pipelines} where id = given.id offset 0) was
      where stored.id = given.id and stored.version = given.version - 1
      returning stored.id, stored.updated_at, stored.plan_id, stored.state, stored.phase,
        was.plan_id as old_plan_id, was.state as old_state, was.phase as old_phase`,
  ),
};

const TASK_CHANGES = ['pinned', 'status', 'attempt', 'dueAt', 'releasedAt', 'referencedBytes', 'detail'] as const;
const TASK_INPUTS = ['id', 'sendAt', 'payload', 'payloadReferencedBytes', ...TASK_CHANGES] as const;

const SIGNAL_FIELDS = [
  'id',
  'address',
  'name',
  'key',
  'sender',
  'planName',
  'payload',
  'expiresAt',
  'hasOwnTtl',
] as const;

export const DEPENDENT_PARTS = {
  data: insertForPipeline(pipelineData),
  newTasks: insertForPipeline(tasks, sql``, WATCH_COLUMNS),
  // While an attempt stays open, only the relay and the pollers change its `send_at`. A null payload means unchanged.
  changedTasks: part<Owned<RowOf<typeof tasks, (typeof TASK_INPUTS)[number]>>>(
    withOwner(tasks, TASK_INPUTS),
    (source) => sql`
      update ${tasks} stored set ${assignments(tasks, TASK_CHANGES)},
        send_at = case when given.status = 'open' and given.attempt = stored.attempt
          then stored.send_at else given.send_at end,
        lease_ms = case when given.attempt = stored.attempt then stored.lease_ms end,
        payload = case when given.status <> 'done' then coalesce(given.payload, stored.payload) end,
        payload_referenced_bytes = case when given.payload is null
          then stored.payload_referenced_bytes else given.payload_referenced_bytes end
      from ${source} where stored.id = given.id and ${ownerWasWritten}`,
  ),
  transactions: insertForPipeline(transactions, sql`returning pipeline_id, sequence, created_at`),
  journal: insertForPipeline(journal),
  idempotencyRecords: insertInto(idempotencyRecords),
  newOutboxMessages: insertInto(outboxMessages),
  deliveredOutboxMessages: deleteFrom(outboxMessages, 'id'),
  // The order of the addresses is that of the locks, which keeps replicas from deadlocking.
  signalKeys: part<RowOf<typeof signalKeys, 'address' | 'sentBytes' | 'expiresAt'>>(
    pick(signalKeys, ['address', 'sentBytes', 'expiresAt']),
    (source) => sql`
      insert into ${signalKeys} as stored (address, sent_count, sent_bytes, expires_at)
      select address, count(*), sum(sent_bytes), max(expires_at) from ${source} group by address order by address
      on conflict (address) do update set sent_count = stored.sent_count + excluded.sent_count,
        sent_bytes = stored.sent_bytes + excluded.sent_bytes, expires_at = greatest(stored.expires_at, excluded.expires_at)
      returning address`,
  ),
  // The condition makes Postgres lock the keys before it draws the first position.
  newSignals: part<RowOf<typeof signals, (typeof SIGNAL_FIELDS)[number]>>(pick(signals, SIGNAL_FIELDS), (source) => {
    const fields = names(signals, SIGNAL_FIELDS);
    return sql`insert into ${signals} (${fields}) select ${fields} from ${source} where (select count(*) from "signalKeys") > 0`;
  }),
  usedSignals: deleteFrom(signals, 'id'),
  // A statement must not both update and delete a row, so `usedIds` lists the signals that this commit deletes.
  extendedSignals: part<Owned<{ address: string; pausedAt: number; ms: number; usedIds?: string }>>(
    { address: 'text', pausedAt: 'bigint', ms: 'bigint', usedIds: 'text', owner: 'uuid' },
    (source) => sql`
      update ${signals} stored set expires_at = stored.expires_at + given.ms, has_own_ttl = false from ${source}
      where stored.address = given.address and stored.expires_at - given."pausedAt" between 1 and given.ms and ${ownerWasWritten}
        and stored.id::text <> all(string_to_array(given."usedIds", ','))`,
  ),
  // Two children of one origin may stop listening in one batch, and an upsert may change a row only once: hence `distinct`.
  pastListeners: part<Owned<RowOf<typeof pastListeners>>>(
    withOwner(pastListeners),
    (source) => sql`
      insert into ${pastListeners} (${names(pastListeners)})
      select distinct on (id) ${names(pastListeners)} from ${source} where ${ownerWasWritten} order by id, expires_at desc
      on conflict (id) do update set expires_at = excluded.expires_at`,
  ),
  keptFiles: part<RowOf<typeof files, 'id' | 'expiresAt'>>(
    pick(files, ['id', 'expiresAt']),
    (source) => sql`
      update ${files} stored set expires_at = given.expires_at
      from (select id, max(expires_at) as expires_at from ${source} group by id) given
      where stored.id = given.id and stored.size is not null and stored.expires_at < given.expires_at`,
  ),
  newLookups: insertForPipeline(lookups, sql`on conflict do nothing`),
  oldLookups: deleteFrom(lookups, 'key', 'pipelineId'),
  newPermits: insertForPipeline(permits),
  grantedPermits: part<RowOf<typeof permits, 'id'>>(
    pick(permits, ['id']),
    (source) => sql`update ${permits} stored set granted = true from ${source} where stored.id = given.id`,
  ),
  returnedPermits: deleteFrom(permits, 'id'),
  usedPermits: part<Owned<RowOf<typeof permits, 'id' | 'expiresAt'>>>(
    withOwner(permits, ['id', 'expiresAt']),
    (source) => sql`
      update ${permits} stored set expires_at = given.expires_at
      from ${source} where stored.id = given.id and ${ownerWasWritten}`,
  ),
};
