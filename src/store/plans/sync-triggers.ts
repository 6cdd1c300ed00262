/**
 * Works out which of a plan's triggers are in force, and stores them: those of its newest live version and, for each
 * signal for which that has none, those of the newest version that has some and still has pipelines under way.
 */

import { and, eq, type SQL, sql } from 'drizzle-orm';
import { stringifyJson } from '../../common/json/exact.ts';
import { nextTick } from '../../plan/cron.ts';
import { addTo } from '../../plan/maps.ts';
import { isTopicPattern } from '../../plan/topics.ts';
import { sourceOf } from '../../plan/trigger-schema.ts';
import { digest } from '../../rules/idempotency.ts';
import type { TriggerInForce } from '../../rules/triggers.ts';
import type { Database, Queryable } from '../database/index.ts';
import { findPlan, type PlanRow } from '../queries/plans.ts';
import { pipelines, plans, planTriggers } from '../schema/index.ts';
import { type Binding, replaceBindings } from './bindings.ts';
import { newestLive, parseDefinition } from './catalog.ts';
import { EVENT_PATTERNS, type PlanTrigger } from './triggers.ts';

/** Keeps these advisory locks apart from those of other programs that share the database. */
const LOCK_CLASS = 0x504c414e;

/** Until the transaction ends, no other may add or deprecate a version of the name. */
export async function lockPlanName(tx: Queryable, name: string): Promise<void> {
  await tx.query(sql`select pg_advisory_xact_lock(${LOCK_CLASS}, hashtext(${name}))`);
}

const olderSignalling = (name: SQL) =>
  sql`from ${plans} older where name = ${name} and has_signal_triggers and id is distinct from ${newestLive(name)}`;

/** Their ids with commas between them, newest first. */
const olderInUse = (name: SQL) => sql`(
  select coalesce(string_agg(id::text, ',' order by version desc), '') ${olderSignalling(name)}
    and exists (select from ${pipelines} where plan_id = older.id and ended_at is null offset 0))`;

type Row = Pick<PlanTrigger, 'kind' | 'key'> & Partial<PlanTrigger>;
type Versions = { liveId: string | null; anyOlderId: string | null; olderIds: string };

/** After a change of versions, under `lockPlanName`. A schedule that stays keeps its next tick and its last run. */
export async function syncPlanTriggers(tx: Queryable, planName: string): Promise<void> {
  const name = sql`${planName}`;
  const [versions] = await tx.query<Versions>(sql`
    select ${newestLive(name)} as "liveId", (select id ${olderSignalling(name)} limit 1) as "anyOlderId",
      ${olderInUse(name)} as "olderIds"`);
  const { liveId, anyOlderId, olderIds } = versions as Versions;
  const { triggers = [], mcp } = liveId ? await readVersion(tx, liveId) : {};
  for (const id of olderIds.split(',').filter(Boolean)) {
    const covered = new Set([undefined, ...triggers.map(({ signal }) => signal)]);
    triggers.push(...(await readVersion(tx, id)).triggers.filter(({ signal }) => !covered.has(signal)));
  }
  const rows = [...scheduleRows(triggers, tx.now()), ...sourceRows(triggers)];
  if (mcp) rows.push({ kind: 'mcp', key: '' });
  if (anyOlderId) rows.push({ kind: 'versions', key: '', trigger: olderIds });

  const planId = liveId ?? anyOlderId;
  if (planId && rows.length > 0) {
    await tx.orm
      .insert(planTriggers)
      .values(rows.map((row) => ({ ...row, planName, planId })))
      .onConflictDoUpdate({
        target: [planTriggers.kind, planTriggers.key, planTriggers.planName],
        set: { planId, trigger: sql`excluded.trigger` },
      });
  }
  const keys = sql.param(rows.map(({ kind, key }) => `${kind} ${key}`));
  await tx.orm
    .delete(planTriggers)
    .where(and(eq(planTriggers.planName, planName), sql`kind || ' ' || key <> all(${keys}::text[])`));
  await replaceBindings(tx, planName, triggers.flatMap(bindingsOf));
}

/** For the plans of which an older version has lost its last pipeline, or has got one again, as by a retry. */
export async function syncOlderVersions(database: Database): Promise<void> {
  const changed = await database.query<{ planName: string }>(sql`
    select plan_name as "planName" from ${planTriggers} marked
    where kind = 'versions' and trigger <> ${olderInUse(sql`marked.plan_name`)}`);
  for (const { planName } of changed)
    await database.transaction((tx) => lockPlanName(tx, planName).then(() => syncPlanTriggers(tx, planName)));
}

async function readVersion(tx: Queryable, id: string) {
  const { definition, hasEventPatterns } = (await findPlan(tx, id)) as PlanRow;
  const { triggers = [], mcp } = parseDefinition(definition);
  const mark = (trigger: TriggerInForce): TriggerInForce =>
    hasEventPatterns || trigger.event === undefined ? trigger : { ...trigger, isLiteral: true };
  return { triggers: triggers.map(mark), mcp };
}

function scheduleRows(triggers: TriggerInForce[], now: number): Row[] {
  const rows = new Map<string, Row>();
  for (const { cron, ...rest } of triggers) {
    if (cron === undefined) continue;
    // Equal schedules in one plan are numbered, so that each has a key of its own.
    let copy = 0;
    while (rows.has(digest(cron, rest.timeZone ?? null, copy))) copy += 1;
    const key = digest(cron, rest.timeZone ?? null, copy);
    const tickAt = nextTick({ ...rest, cron }, now) ?? null;
    rows.set(key, { kind: 'cron', key, trigger: stringifyJson({ ...rest, cron }), tickAt, dueAt: tickAt });
  }
  return [...rows.values()];
}

/** All the triggers that one message may match share a row. */
function sourceRows(triggers: TriggerInForce[]): Row[] {
  const hasPatterns = triggers.some(({ event = '', isLiteral }) => !isLiteral && isTopicPattern(event));
  const groups = new Map<string, TriggerInForce[]>();
  for (const trigger of triggers) {
    const { kind, name } = sourceOf(trigger) ?? {};
    const key = kind === 'event' && hasPatterns ? EVENT_PATTERNS : name;
    if (kind) addTo(groups, JSON.stringify({ kind, key }), trigger);
  }
  return [...groups].map(([source, group]) => ({ ...JSON.parse(source), trigger: stringifyJson(group) }));
}

/** Without a routing key: `#` is every key to a topic exchange, and the empty key is the usual one for a direct one. */
function bindingsOf({ exchange, routingKey }: TriggerInForce): Binding[] {
  if (exchange === undefined) return [];
  return (routingKey === undefined ? ['#', ''] : [routingKey]).map((key) => ({ exchange, routingKey: key }));
}
