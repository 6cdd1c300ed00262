/** The first step of a batch: read all that its commands need. In the usual case that is next to nothing. */

import { Refusal } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import { merge } from '../../common/merge.ts';
import type { CompiledPlan } from '../../plan/compile.ts';
import {
  correlationKey,
  digest,
  findReceipts,
  idempotencyReceipt,
  type Receipt,
  type StoredReceipt,
  triggerReceipt,
} from '../../store/coordination/receipts.ts';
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
import type { Turn } from './scheduler.ts';

/** A job, and what has been found out about it. */
export interface Case {
  job: Job;
  pipelineId: string | undefined;
  /** For a command that starts a pipeline. */
  planToStart?: ResolvedPlan | Refusal;
  /** That plan was its name's newest a while ago, and may no longer be. */
  isPlanAssumed?: boolean;
  /** What it must leave behind, so that a repeat is recognised. */
  receipts: (Receipt & { label: string })[];
}

export interface Facts {
  cases: Case[];
  receipts: Map<string, StoredReceipt>;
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
export async function gather({ jobs, busy }: Turn, sources: Sources, lock: boolean): Promise<Facts> {
  const { database, cache } = sources;
  const cases = jobs.map((job): Case => ({ job, pipelineId: cache.pipelineIdOf(job.command), receipts: [] }));
  const [receipts] = await Promise.all([
    findReceipts(database, cases.flatMap(listKeyReceipt)),
    resolvePlans(cases, sources.plans),
    resolveOwners(cases, database),
  ]);
  for (const found of await findReceipts(database, cases.flatMap(listPlanReceipts))) receipts.set(...found);

  const snapshots: Facts['snapshots'] = new Map();
  const read = new Map<string, Wanted>();
  for (const each of cases) {
    const { command, mustRead } = each.job;
    // A repeated init is answered with the pipeline that the first one made.
    if (command.op === 'init') each.pipelineId = firstSubject(each, receipts);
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
  for (const { planToStart: plan } of cases) if (plan && !(plan instanceof Refusal)) planIds.add(plan.id);
  for (const { command } of jobs) if (command.op === 'migrate') planIds.add(command.planId);
  for (const snapshot of snapshots.values()) {
    if (snapshot === 'deferred') continue;
    planIds.add(snapshot.pipeline.planId);
    for (const address of listenedAddresses(snapshot.pipeline)) addresses.add(address);
  }
  const signals = new KeyedSignals(database);
  await signals.read(addresses);
  return { cases, receipts, snapshots, read, signals, plans: await loadPlans(planIds, sources.plans) };
}

async function resolveOwners(cases: Case[], database: Queryable): Promise<void> {
  const unknown = cases.filter(({ pipelineId }) => pipelineId === undefined);
  const rows = await findTaskOwners(
    database,
    unknown.flatMap(({ job }) => taskIdOf(job.command) ?? []),
  );
  const owners = new Map<string | undefined, string>(rows.map((row) => [row.id, row.pipelineId]));
  for (const each of unknown) each.pipelineId = owners.get(taskIdOf(each.job.command));
}

async function resolvePlans(cases: Case[], plans: PlanCatalog): Promise<void> {
  const starting: Case[] = [];
  const refs: PlanRef[] = [];
  for (const each of cases) {
    const { command } = each.job;
    if (command.op !== 'init' && command.op !== 'startChild') continue;
    const { plan } = command;
    if ('definition' in plan) {
      each.planToStart = { id: await plans.storeInline(plan.name, plan.definition), name: plan.name };
      continue;
    }
    // It saves most batches their only read. A child's refusal is committed with its letter, and could not be revised.
    each.planToStart = command.op === 'init' && !each.job.mustRead ? plans.assume(plan) : undefined;
    each.isPlanAssumed = each.planToStart !== undefined;
    if (each.isPlanAssumed) continue;
    starting.push(each);
    refs.push(plan);
  }
  const resolved = await plans.resolve(refs);
  for (const [index, each] of starting.entries()) each.planToStart = resolved[index];
}

/** Adds the receipt for the case's idempotency key, and returns its key. */
function listKeyReceipt({ job: { command, origin }, receipts }: Case): string[] {
  if (origin.idempotencyKey === undefined || isSignOfLife(command)) return [];
  const receipt = idempotencyReceipt(origin.actor.name, origin.idempotencyKey, command as Json, Date.now());
  receipts.push(merge(receipt, { label: 'idempotency key' }));
  return [receipt.key];
}

/** The same for those that need the plan's name. */
function listPlanReceipts({ job: { command, origin }, planToStart: plan, receipts }: Case): string[] {
  const listed = receipts.length;
  if (command.op === 'init' && command.correlationId && plan && !(plan instanceof Refusal)) {
    const key = correlationKey(plan.name, command.correlationId);
    const fingerprint = digest(command.params ?? {}, command.toState ?? null);
    receipts.push({ key, fingerprint, expiresAt: null, label: 'correlation id' });
  }
  if (command.op === 'init' && origin.once !== undefined && plan && !(plan instanceof Refusal)) {
    // A new version may give a tick other params; only a message can be at odds with its id.
    const request = command.keepsRefusal ? null : (command.params ?? null);
    receipts.push({ ...triggerReceipt(plan.name, origin.once, request, Date.now()), label: 'message id' });
  }
  return receipts.slice(listed).map(({ key }) => key);
}

export function firstSubject({ receipts }: Case, stored: Facts['receipts']): string | undefined {
  for (const { key } of receipts) if (stored.has(key)) return stored.get(key)?.subjectId;
  return undefined;
}

/** Empty for a command that concerns no known plan. */
export function planNameOf({ planToStart, pipelineId = '' }: Case, { snapshots }: Facts): string {
  if (planToStart) return planToStart instanceof Refusal ? '' : planToStart.name;
  const snapshot = snapshots.get(pipelineId);
  return typeof snapshot === 'object' ? snapshot.pipeline.planName : '';
}

async function loadPlans(ids: Set<string>, catalog: PlanCatalog): Promise<Facts['plans']> {
  const plans: Facts['plans'] = new Map();
  for (const id of ids) plans.set(id, catalog.peek(id) ?? (await catalog.get(id)));
  return plans;
}
