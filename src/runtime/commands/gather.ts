/** The first step of a batch: read all that its commands need. Usually the cache has all of it. */

import { Refusal } from '../../common/model/errors.ts';
import type { Outline } from '../../engine/model.ts';
import type { CompiledPlan } from '../../plan/compile.ts';
import type { BatchItem } from '../../rules/batch.ts';
import { taskIdOf } from '../../rules/commands.ts';
import { recordsOf, type StoredIdempotencyRecord } from '../../rules/idempotency.ts';
import type { PlanRef } from '../../rules/plans.ts';
import { findIdempotencyRecords } from '../../store/coordination/idempotency.ts';
import type { Queryable } from '../../store/database/index.ts';
import {
  findTaskOwners,
  loadPipelines,
  lockPipelines,
  type Snapshot,
  type Wanted,
} from '../../store/pipelines/load.ts';
import type { PlanCatalog } from '../../store/plans/catalog.ts';
import type { PipelineCache } from './cache.ts';

import { KeyedSignals } from './keyed-signals.ts';
import type { BatchInput, PendingCommand } from './scheduler.ts';

export type Item = BatchItem<PendingCommand>;

export interface Gathered {
  items: Item[];
  idempotencyRecords: Map<string, StoredIdempotencyRecord>;
  snapshots: Map<string, Snapshot | 'deferred'>;
  /** The pipelines that were read from the database for this batch, and not taken from the cache. */
  read: ReadonlyMap<string, unknown>;
  plans: Map<string, CompiledPlan>;
  signals: KeyedSignals;
}

interface Sources {
  database: Queryable;
  cache: PipelineCache;
  plans: PlanCatalog;
}

/** With `lock`, `sources.database` is a transaction, and no other replica can write these pipelines before it ends. */
export async function gather({ commands, busy }: BatchInput, sources: Sources, lock: boolean): Promise<Gathered> {
  const { database, cache } = sources;
  const items = commands.map(
    (submission): Item => ({ submission, pipelineId: cache.pipelineIdOf(submission.command), idempotencyRecords: [] }),
  );
  await Promise.all([resolvePlans(items, sources.plans), resolveOwners(items, database)]);
  const now = database.now();
  for (const each of items) {
    const planName = each.planToStart instanceof Refusal ? undefined : each.planToStart?.name;
    each.idempotencyRecords = recordsOf(each.submission, planName, now);
  }
  const keys = items.flatMap((each) => each.idempotencyRecords.map(({ key }) => key));
  const idempotencyRecords = await findIdempotencyRecords(database, keys);

  const snapshots: Gathered['snapshots'] = new Map();
  const read = new Map<string, Wanted>();
  for (const each of items) {
    const { command, mustRead } = each.submission;
    // A repeated init is answered with the pipeline that the first one made.
    if (command.op === 'init') {
      for (const { key } of each.idempotencyRecords) each.pipelineId ??= idempotencyRecords.get(key)?.subjectId;
    }
    const { pipelineId } = each;
    if (pipelineId === undefined) continue;
    if (busy.has(pipelineId)) {
      snapshots.set(pipelineId, 'deferred');
      continue;
    }
    const known = cache.get(pipelineId);
    if (known) snapshots.set(pipelineId, known);
    const taskId = taskIdOf(command);
    const lacksTask = taskId !== undefined && !known?.tasks.has(taskId);
    // A child is assumed not to exist yet. If it does, its insert fails, and the command is decided again.
    if (!(lock || mustRead || lacksTask || (!known && command.op !== 'startChild'))) continue;
    read.set(pipelineId, { known, taskIds: [] });
  }
  // Cached tasks are asked for too, since a read that finds a newer version drops them.
  for (const { pipelineId = '', submission } of items) {
    const taskId = taskIdOf(submission.command);
    if (taskId !== undefined) read.get(pipelineId)?.taskIds.push(taskId);
  }

  if (lock) await lockPipelines(database, [...read.keys()]);
  const loaded = await loadPipelines(database, read);
  for (const id of read.keys()) {
    const snapshot = loaded.get(id);
    if (snapshot) snapshots.set(id, snapshot);
    else snapshots.delete(id);
    if (!snapshot) cache.forget(id);
    else if (snapshot !== 'deferred') cache.remember(snapshot);
  }

  const planIds = new Set<string>();
  const listeners: Outline[] = [];
  for (const { planToStart: plan } of items) if (plan && !(plan instanceof Refusal)) planIds.add(plan.id);
  for (const { command } of commands) if (command.op === 'migrate') planIds.add(command.planId);
  for (const snapshot of snapshots.values()) {
    if (snapshot === 'deferred') continue;
    planIds.add(snapshot.pipeline.planId);
    if (snapshot.pipeline.visit.signalKeys) listeners.push(snapshot.pipeline);
  }
  const signals = new KeyedSignals(database);
  await signals.readAhead(listeners, commands);
  const plans: Gathered['plans'] = new Map();
  for (const id of planIds) plans.set(id, sources.plans.peek(id) ?? (await sources.plans.get(id)));
  return { items, idempotencyRecords, snapshots, read, signals, plans };
}

async function resolveOwners(items: Item[], database: Queryable): Promise<void> {
  const unknown = items.filter(({ pipelineId }) => pipelineId === undefined);
  const rows = await findTaskOwners(
    database,
    unknown.flatMap(({ submission }) => taskIdOf(submission.command) ?? []),
  );
  const owners = new Map<string | undefined, string>(rows.map((row) => [row.id, row.pipelineId]));
  for (const each of unknown) each.pipelineId = owners.get(taskIdOf(each.submission.command));
}

async function resolvePlans(items: Item[], plans: PlanCatalog): Promise<void> {
  const starting: Item[] = [];
  const refs: PlanRef[] = [];
  for (const each of items) {
    const { command } = each.submission;
    if (command.op !== 'init' && command.op !== 'startChild') continue;
    const { plan } = command;
    if ('definition' in plan) {
      each.planToStart = { id: await plans.storeInline(plan.name, plan.definition), name: plan.name };
      continue;
    }
    // Use the cached plan version, to skip a query. Not for a child: if a stale version refused its start,
    // that refusal would be committed, and could not be taken back.
    each.planToStart = command.op === 'init' && !each.submission.mustRead ? plans.assume(plan) : undefined;
    each.isPlanAssumed = each.planToStart !== undefined;
    if (each.isPlanAssumed) continue;
    starting.push(each);
    refs.push(plan);
  }
  const resolved = await plans.resolve(refs);
  for (const [index, each] of starting.entries()) each.planToStart = resolved[index];
}
