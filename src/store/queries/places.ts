/** How many pipelines are where. A place is a plan's version, a state and a phase. */

import { sql } from 'drizzle-orm';
import { PHASES, type Phase } from '../../common/model/statuses.ts';
import { hasForm } from '../../plan/compile.ts';
import { param, type Queryable, statement } from '../database/index.ts';
import { places } from '../housekeeping/count-deltas.ts';
import type { PlanCatalog } from '../plans/catalog.ts';
import { type counts, pipelines } from '../schema/index.ts';

type Place = typeof counts.$inferSelect;

const columns = sql`plan_id as "planId", state, phase, pipelines`;
const selectAll = statement(sql`select ${columns} from ${places} place`);

export function readPlaces(database: Queryable): Promise<Place[]> {
  return database.run(selectAll, {});
}

const selectOfPlan = statement(sql`
  select ${columns}, case when phase not in ('completed', 'failed', 'cancelled') then (
    select entered_at from ${pipelines} where plan_id = place.plan_id and state = place.state and ended_at is null
    order by entered_at limit 1) end as "firstEnteredAt"
  from ${places} place where plan_id = ${param('planId')}`);

/** `firstEnteredAt` is when the longest-waiting live pipeline entered the state, whatever its phase. */
export function readPlacesOfPlan(database: Queryable, planId: string) {
  return database.run<Place & { firstEnteredAt: number | null }>(selectOfPlan, { planId });
}

export function total(places: Place[]): number {
  return places.reduce((sum, place) => sum + place.pipelines, 0);
}

export function byPhase(places: Place[]): Record<Phase, number> {
  const sums = Object.fromEntries(PHASES.map((phase) => [phase, 0])) as Record<Phase, number>;
  for (const { phase, pipelines } of places) sums[phase] += pipelines;
  return sums;
}

export async function awaitingPerson(places: Place[], catalog: PlanCatalog): Promise<Place[]> {
  const found: Place[] = [];
  for (const place of places) {
    if (place.phase === 'running' && hasForm((await catalog.get(place.planId)).states.get(place.state)))
      found.push(place);
  }
  return found;
}
