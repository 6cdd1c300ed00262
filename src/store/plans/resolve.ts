/** Which version a reference means right now. */

import { isNotNull, type SQL, sql } from 'drizzle-orm';
import { Refusal } from '../../common/errors.ts';
import { name as nameSchema } from '../../common/fields.ts';
import { quote } from '../../common/suggest.ts';
import { type PlanRef, type ResolvedPlan, unknownPlan } from '../../rules/plans.ts';
import { type Queryable, statement } from '../database/index.ts';
import { plans } from '../schema/index.ts';

const MAX_NAMES_COMPARED = 2000;
const MAX_SUGGESTIONS = 20;

const keyOf = (ref: PlanRef) => ('id' in ref ? ref.id : `${ref.version} ${ref.name}`);

const newest = (condition: SQL, name = sql`ref.name`) =>
  sql`(select id from ${plans} where name = ${name} and ${condition} order by version desc limit 1)`;
/** A subquery for the id of the version that the name starts. */
export const newestLive = (name?: SQL) => newest(sql`version is not null and not is_deprecated`, name);

const LOOK_UP = statement(sql`
  select ref.position, plan.id, plan.name, plan.is_deprecated as "isDeprecated"
  from unnest(${sql.placeholder('ids')}::uuid[], ${sql.placeholder('names')}::text[], ${sql.placeholder('versions')}::int[])
    with ordinality as ref(plan_id, name, wanted_version, position)
  join ${plans} plan on plan.id = coalesce(
    ref.plan_id,
    case when ref.wanted_version is null
      then coalesce(${newestLive()}, ${newest(sql`version is not null`)})
      else ${newest(sql`version = ref.wanted_version`)}
    end)`);

type Row = { position: number; id: string; name: string; isDeprecated: boolean };

export async function resolvePlans(db: Queryable, refs: readonly PlanRef[]): Promise<(ResolvedPlan | Refusal)[]> {
  if (refs.length === 0) return [];
  const distinct = new Map(refs.map((ref) => [keyOf(ref), ref]));
  // A name that no plan can have, such as one with NUL, would fail the query for all the others.
  const asked = [...distinct.values()].filter((ref) => 'id' in ref || nameSchema.safeParse(ref.name).success);
  const rows = await db.run<Row>(LOOK_UP, {
    ids: asked.map((ref) => ('id' in ref ? ref.id : null)),
    names: asked.map((ref) => ('id' in ref ? null : ref.name)),
    versions: asked.map((ref) => ('id' in ref ? null : (ref.version ?? null))),
  });

  const found = new Map<string, ResolvedPlan>();
  for (const { position, id, name, isDeprecated } of rows) {
    const ref = asked[position - 1] as PlanRef;
    found.set(keyOf(ref), isDeprecated ? { id, name, refusal: deprecated(ref, name) } : { id, name });
  }
  const names = found.size < distinct.size ? await registeredNames(db) : [];
  let suggestions = 0;
  return refs.map((ref) => found.get(keyOf(ref)) ?? unknownPlan(ref, suggestions++ < MAX_SUGGESTIONS ? names : []));
}

async function registeredNames({ orm }: Queryable): Promise<string[]> {
  const rows = await orm
    .selectDistinct({ name: plans.name })
    .from(plans)
    .where(isNotNull(plans.version))
    .limit(MAX_NAMES_COMPARED);
  return rows.map((row) => row.name);
}

function deprecated(ref: PlanRef, name: string): Refusal {
  const message =
    'id' in ref || ref.version !== undefined
      ? `That version of plan ${quote(name)} is deprecated. Ask for the plan by name to get its newest live version.`
      : `Every version of plan ${quote(name)} is deprecated. Register a new version to start it again.`;
  return new Refusal('PLAN_DEPRECATED', message);
}
