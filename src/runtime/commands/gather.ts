/** The first step of a batch: read all that its commands need. In the usual case that is next to nothing. */

import { Refusal } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import { merge } from '../../common/merge.ts';
import type { CompiledPlan } from '../../plan/compile.ts';
import {
  correlationKey,
  digest,
  findIdempotencyRecords,
  type IdempotencyRecord,
  requestIdempotencyRecord,
  type StoredIdempotencyRecord,
  triggerIdempotencyRecord,
} from '../../store/coordination/idempotency.ts';
import type { Queryable } from '../../store/database/index.ts';
import {
  findTaskOwners,
  loadPipelines,
  lockPipelines,
  type Snapshot,
  type Wanted,
} from '../../store/pipelines/load.ts';
import { listenedAddresses } from '../../store/pipelines/lookups.ts';
import type { PlanCatalog, PlanRef, ResolvedPlan } from '../../store/plans/catalog.ts';
import type { PipelineCache } from './cache.ts';
import { isSignOfLife, type Job, taskIdOf } from './job.ts';
import { KeyedSignals } from './keyed-signals.ts';
import type { BatchInput } from './scheduler.ts';

/** A job, and what has been found out about it. */
export interface BatchItem {
  job: Job;
  pipelineId: string | undefined;
  /** For a command that starts a pipeline. */
  planToStart?: ResolvedPlan | Refusal;
  /** That plan was its name's newest a while ago, and may no longer be. */
  isPlanAssumed?: boolean;
  /** What it must leave behind, so that a repeat is recognised. */
  idempotencyRecords: (IdempotencyRecord & { label: string })[];
}

export interface BatchReads {
  items: BatchItem[];
  idempotencyRecords: Map<string, StoredIdempotencyRecord>;
  snapshots: Map<string, Snapshot | 'deferred'>;
  /** The pipelines that were read for this batch, and not merely remembered. */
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
export async function gather({ jobs, busy }: BatchInput, sources: Sources, lock: boolean): Promise<BatchReads> {
  const { database, cache } = sources;
  const items = jobs.map(
    (job): BatchItem => ({ job, pipelineId: cache.pipelineIdOf(job.command), idempotencyRecords: [] }),
  );
  const [idempotencyRecords] = await Promise.all([
    findIdempotencyRecords(database, items.flatMap(addKeyRecord)),
    resolvePlans(items, sources.plans),
    resolveOwners(items, database),
  ]);
  for (const found of await findIdempotencyRecords(database, items.flatMap(addPlanRecords)))
    idempotencyRecords.set(...found);

  const snapshots: BatchReads['snapshots'] = new Map();
  const read = new Map<string, Wanted>();
  for (const each of items) {
    const { command, mustRead } = each.job;
    // A repeated init is answered with the pipeline that the first one made.
    if (command.op === 'init') each.pipelineId = firstSubject(each, idempotencyRecords);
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
    // A child is taken to be new. If it is not, its insert loses like any other race.
    if (!(lock || mustRead || lacksTask || (!known && command.op !== 'startChild'))) continue;
    const wanted = read.get(pipelineId) ?? { known, taskIds: [] };
    read.set(pipelineId, wanted);
    if (taskId !== undefined) wanted.taskIds.push(taskId);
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
  const addresses = new Set<string>();
  for (const { planToStart: plan } of items) if (plan && !(plan instanceof Refusal)) planIds.add(plan.id);
  for (const { command } of jobs) if (command.op === 'migrate') planIds.add(command.planId);
  for (const snapshot of snapshots.values()) {
    if (snapshot === 'deferred') continue;
    planIds.add(snapshot.pipeline.planId);
    for (const address of listenedAddresses(snapshot.pipeline)) addresses.add(address);
  }
  const signals = new KeyedSignals(database);
  await signals.read(addresses);
  return { items, idempotencyRecords, snapshots, read, signals, plans: await loadPlans(planIds, sources.plans) };
}

async function resolveOwners(items: BatchItem[], database: Queryable): Promise<void> {
  const unknown = items.filter(({ pipelineId }) => pipelineId === undefined);
  const rows = await findTaskOwners(
    database,
    unknown.flatMap(({ job }) => taskIdOf(job.command) ?? []),
  );
  const owners = new Map<string | undefined, string>(rows.map((row) => [row.id, row.pipelineId]));
  for (const each of unknown) each.pipelineId = owners.get(taskIdOf(each.job.command));
}

async function resolvePlans(items: BatchItem[], plans: PlanCatalog): Promise<void> {
  const starting: BatchItem[] = [];
  const refs: PlanRef[] = [];
  for (const each of items) {
    const { command } = each.job;
    if (command.op !== 'init' && command.op !== 'startChild') continue;
    const { plan } = command;
    if ('definition' in plan) {
      each.planToStart = { id: await plans.storeInline(plan.name, plan.definition), name: plan.name };
      continue;
    }
    // Use the cached plan version, to skip a query. Not for a child: if a stale version refused its start,
    // that refusal would be committed, and could not be taken back.
    each.planToStart = command.op === 'init' && !each.job.mustRead ? plans.assume(plan) : undefined;
    each.isPlanAssumed = each.planToStart !== undefined;
    if (each.isPlanAssumed) continue;
    starting.push(each);
    refs.push(plan);
  }
  const resolved = await plans.resolve(refs);
  for (const [index, each] of starting.entries()) each.planToStart = resolved[index];
}

/** Adds the record for the item's idempotency key, and returns its key. */
function addKeyRecord({ job: { command, origin }, idempotencyRecords }: BatchItem): string[] {
  if (origin.idempotencyKey === undefined || isSignOfLife(command)) return [];
  const idempotencyRecord = requestIdempotencyRecord(
    origin.actor.name,
    origin.idempotencyKey,
    command as Json,
    Date.now(),
  );
  idempotencyRecords.push(merge(idempotencyRecord, { label: 'idempotency key' }));
  return [idempotencyRecord.key];
}

/** The same for those that need the plan's name. */
function addPlanRecords({ job: { command, origin }, planToStart: plan, idempotencyRecords }: BatchItem): string[] {
  const listed = idempotencyRecords.length;
  if (command.op === 'init' && command.correlationId && plan && !(plan instanceof Refusal)) {
    const key = correlationKey(plan.name, command.correlationId);
    const fingerprint = digest(command.params ?? {}, command.toState ?? null);
    idempotencyRecords.push({ key, fingerprint, expiresAt: null, label: 'correlation id' });
  }
  if (command.op === 'init' && origin.once !== undefined && plan && !(plan instanceof Refusal)) {
    // A new version may give a tick other params; only a message can be at odds with its id.
    const request = command.keepsRefusal ? null : (command.params ?? null);
    idempotencyRecords.push({
      ...triggerIdempotencyRecord(plan.name, origin.once, request, Date.now()),
      label: 'message id',
    });
  }
  return idempotencyRecords.slice(listed).map(({ key }) => key);
}

export function firstSubject(
  { idempotencyRecords }: BatchItem,
  stored: BatchReads['idempotencyRecords'],
): string | undefined {
  for (const { key } of idempotencyRecords) if (stored.has(key)) return stored.get(key)?.subjectId;
  return undefined;
}

/** Empty for a command that concerns no known plan. */
export function planNameOf({ planToStart, pipelineId = '' }: BatchItem, { snapshots }: BatchReads): string {
  if (planToStart) return planToStart instanceof Refusal ? '' : planToStart.name;
  const snapshot = snapshots.get(pipelineId);
  return typeof snapshot === 'object' ? snapshot.pipeline.planName : '';
}

async function loadPlans(ids: Set<string>, catalog: PlanCatalog): Promise<BatchReads['plans']> {
  const plans: BatchReads['plans'] = new Map();
  for (const id of ids) plans.set(id, catalog.peek(id) ?? (await catalog.get(id)));
  return plans;
}
