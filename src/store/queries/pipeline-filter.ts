/** From a filter to the ids of its newest pipelines, by whichever index suits it. */

import { and, eq, type SQL, sql } from 'drizzle-orm';
import { ifGiven } from '../../common/if-given.ts';
import type { JsonObject } from '../../common/json/exact.ts';
import { firstIdAt } from '../../common/model/ids.ts';
import type { Phase } from '../../common/model/statuses.ts';
import { places } from '../housekeeping/count-deltas.ts';
import { mustBeReported } from '../outboxes/watch.ts';
import { parentKey, searchKeys } from '../pipelines/lookups.ts';
import { isOverdue, lookups, pipelines, plans, tasks } from '../schema/index.ts';
import { given, newestAmong } from './page.ts';

export interface PlanState {
  planId: string;
  state: string;
}

export interface PipelineFilter {
  planName?: string;
  planId?: string;
  state?: string;
  phase?: Phase;
  /** In any of these. */
  phases?: readonly Phase[];
  exceptPlanId?: string;
  /** Running, and in one of these. */
  runningIn?: PlanState[];
  overdue?: true;
  correlationId?: string;
  parentId?: string;
  /** Values of searchable params. */
  param?: JsonObject;
  createdAfter?: number;
  createdBefore?: number;
}

const all = (...conditions: (SQL | undefined)[]) => and(...conditions) ?? sql`true`;
const texts = (values: string[]) => sql`${sql.param(values)}::text[]`;

/** Holds for a row of `pipelines`, or of `places`, that is named `row`. */
function inPlace(row: SQL, filter: PipelineFilter): SQL {
  const { planName, planId, exceptPlanId, state, phase, phases, runningIn } = filter;
  return all(
    ifGiven(planName, (name) => sql`${row}.plan_id = any(array(select id from ${plans} where name = ${name}))`),
    ifGiven(planId, (id) => sql`${row}.plan_id = ${id}`),
    ifGiven(state, (name) => sql`${row}.state = ${name}`),
    ifGiven(phase, (name) => sql`${row}.phase = ${name}`),
    ifGiven(phases, (names) => sql`${row}.phase = any(${texts([...names])})`),
    ifGiven(exceptPlanId, (id) => sql`${row}.plan_id <> ${id}`),
    ifGiven(runningIn, (states) => {
      const wanted = texts(states.map((each) => each.planId + each.state));
      return sql`${row}.phase = 'running' and ${row}.plan_id::text || ${row}.state = any(${wanted})`;
    }),
  );
}

/** A pipeline's `createdAt` is the time in its id. */
function inSpan(id: SQL, { createdAfter, createdBefore }: PipelineFilter, beforeId?: string): SQL {
  const end = [beforeId, createdBefore === undefined ? undefined : firstIdAt(createdBefore)].sort()[0];
  return all(
    ifGiven(createdAfter, (time) => sql`${id} >= ${firstIdAt(time)}::uuid`),
    ifGiven(end, (first) => sql`${id} < ${first}::uuid`),
  );
}

/** A pipeline must have one key from each list. */
function keyListsOf({ param = {}, parentId }: PipelineFilter): string[][] {
  const lists = Object.entries(param).map(([name, value]) => searchKeys(name, value));
  return parentId === undefined ? lists : [...lists, [parentKey(parentId)]];
}

const hasOverdueTask = sql`exists (
  select from ${tasks} t where ${isOverdue} and pipeline_id = ${pipelines.id} and ${mustBeReported} offset 0)`;

/** The whole filter as a condition on `pipelines`. By itself it may be slow: see `newestIds`. */
export function matches(filter: PipelineFilter): SQL {
  const hasKey = (keys: string[]) =>
    sql`exists (select from ${lookups} where key = any(${texts(keys)}) and pipeline_id = ${pipelines.id} offset 0)`;
  return all(
    inPlace(sql`${pipelines}`, filter),
    inSpan(sql`${pipelines.id}`, filter),
    given(eq, pipelines.correlationId, filter.correlationId),
    filter.overdue && hasOverdueTask,
    ...keyListsOf(filter).map(hasKey),
  );
}

/** A query for the ids of the newest `count` pipelines that match, below `beforeId`. */
export function newestIds(filter: PipelineFilter, count: number, beforeId?: string): SQL {
  const span = inSpan(sql`id`, filter, beforeId);
  if (filter.correlationId !== undefined) {
    // `offset 0` keeps the planner to this index.
    return sql`
      select id from (select id from ${pipelines} where correlation_id = ${filter.correlationId} offset 0) found
      where ${span} and exists (select from ${pipelines} where id = found.id and ${matches(filter)} offset 0)
      order by id desc limit ${count}`;
  }
  const keyLists = keyListsOf(filter);
  if (keyLists.length > 0) return newestByKeys(keyLists, filter, count, beforeId);
  if (filter.overdue) {
    return sql`
      select id from (select distinct pipeline_id as id from ${tasks}
        where ${isOverdue} and ${inSpan(sql`pipeline_id`, filter, beforeId)} order by pipeline_id desc) found
      where exists (select from ${pipelines} where id = found.id and ${matches(filter)} offset 0)
      order by id desc limit ${count}`;
  }

  const { planName, planId, state, phase, phases, runningIn } = filter;
  if ([planName, planId, state, phase, phases, runningIn].every((part) => part === undefined)) {
    return sql`select id from ${pipelines} where ${span} order by id desc limit ${count}`;
  }
  // The places are read in the same snapshot as the pipelines, so one that is changing state is not missed.
  return newestAmong(
    sql`select * from ${places} place where ${inPlace(sql`place`, filter)}`,
    count,
    (limit, floor) => sql`
      select id from ${pipelines}
      where plan_id = range.plan_id and state = range.state and phase = range.phase and ${span} and id >= ${floor}
      order by id desc nulls last limit ${limit}`,
  );
}

/** Matches are counted up to this many: enough to tell a rare value, such as an order id, from a common one. */
const SAMPLED = 2000;

/** Walks the rarest of the lists of keys, and tries the rest of the filter on each pipeline. */
function newestByKeys(keyLists: string[][], filter: PipelineFilter, count: number, beforeId?: string): SQL {
  const lists = keyLists.map((keys) => sql`(${texts(keys)})`);
  const rarity = sql`order by (select count(*) from (select from ${lookups} where key = any(keys) limit ${SAMPLED}) some_)`;
  return sql`
    select found.id from unnest((
      select keys from (values ${sql.join(lists, sql`, `)}) as lists(keys) ${lists.length > 1 ? rarity : sql``} limit 1
    )) as wanted(key), lateral (
      select pipeline_id as id from ${lookups} keyed
      where key = wanted.key and ${inSpan(sql`pipeline_id`, filter, beforeId)}
        and exists (select from ${pipelines} where id = keyed.pipeline_id and ${matches(filter)} offset 0)
      order by pipeline_id desc limit ${count}) found
    order by found.id desc limit ${count}`;
}
