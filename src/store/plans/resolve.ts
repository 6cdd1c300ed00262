/** Which version a reference means right now. Never cached: a new version holds on every replica at once. */
import { isNotNull, sql } from 'drizzle-orm';
import { Refusal } from '../../common/errors.ts';
import { name as nameSchema } from '../../common/fields.ts';
import { publicId } from '../../common/ids.ts';
import { didYouMean, quote } from '../../common/suggest.ts';
import type { Orm } from '../plan-catalog.ts';
import { plans } from '../schema.ts';

export type PlanRef = { id: string } | { name: string; version?: number };
/** A plan with a `refusal` exists, but may start nothing. */
export type ResolvedPlan = { id: string; name: string; refusal?: Refusal };

const MOST_NAMES_COMPARED = 2000;
const MOST_SUGGESTIONS = 20;

const keyOf = (ref: PlanRef) => ('id' in ref ? ref.id : `${ref.version} ${ref.name}`);

export function planResolver(orm: Orm): (refs: readonly PlanRef[]) => Promise<(ResolvedPlan | Refusal)[]> {
  const lookUp = orm
    .select({
      position: sql<number>`ref.position::int`,
      id: plans.id,
      name: plans.name,
      isDeprecated: plans.isDeprecated,
    })
    .from(
      sql`unnest(${sql.placeholder('ids')}::uuid[], ${sql.placeholder('names')}::text[], ${sql.placeholder('versions')}::int[])
        with ordinality as ref(id, name, version, position)`,
    )
    .innerJoin(
      plans,
      sql`${plans.id} = coalesce(
        ref.id,
        case when ref.version is not null
          then (select p.id from ${plans} p where p.name = ref.name and p.version = ref.version)
          else coalesce(
            (select p.id from ${plans} p where p.name = ref.name and p.version is not null and not p.is_deprecated
              order by p.version desc limit 1),
            (select p.id from ${plans} p where p.name = ref.name and p.version is not null
              order by p.version desc limit 1))
        end)`,
    )
    .prepare('resolve_plans');

  return async (refs) => {
    if (refs.length === 0) return [];
    const distinct = new Map(refs.map((ref) => [keyOf(ref), ref]));
    // A name that no plan can have, such as one with NUL, would fail the query for all the others.
    const asked = [...distinct.values()].filter((ref) => 'id' in ref || nameSchema.safeParse(ref.name).success);
    const rows = await lookUp.execute({
      ids: asked.map((ref) => ('id' in ref ? ref.id : null)),
      names: asked.map((ref) => ('id' in ref ? null : ref.name)),
      versions: asked.map((ref) => ('id' in ref ? null : (ref.version ?? null))),
    });

    const found = new Map<string, ResolvedPlan>();
    for (const { position, id, name, isDeprecated } of rows) {
      const ref = asked[position - 1] as PlanRef;
      found.set(keyOf(ref), isDeprecated ? { id, name, refusal: deprecated(ref, name) } : { id, name });
    }
    const names = found.size < distinct.size ? await registeredNames(orm) : [];
    let suggestions = 0;
    return refs.map((ref) => found.get(keyOf(ref)) ?? unknownPlan(ref, suggestions++ < MOST_SUGGESTIONS ? names : []));
  };
}

async function registeredNames(orm: Orm): Promise<string[]> {
  const rows = await orm
    .selectDistinct({ name: plans.name })
    .from(plans)
    .where(isNotNull(plans.version))
    .limit(MOST_NAMES_COMPARED);
  return rows.map((row) => row.name);
}

function deprecated(ref: PlanRef, name: string): Refusal {
  const message =
    'id' in ref || ref.version !== undefined
      ? `That version of plan ${quote(name)} is deprecated. Ask for the plan by name to get its newest live version.`
      : `Every version of plan ${quote(name)} is deprecated. Register a new version to start it again.`;
  return new Refusal('PLAN_DEPRECATED', message);
}

export function unknownPlan(ref: PlanRef, knownNames: string[] = []): Refusal {
  if ('id' in ref) return new Refusal('NOT_FOUND', `There is no plan ${publicId('plan', ref.id)}.`);
  const version = ref.version === undefined ? '' : ` with version ${ref.version}`;
  const hint = didYouMean(ref.name, knownNames) || ' Register it with POST /plan/register.';
  return new Refusal('NOT_FOUND', `There is no plan named ${quote(ref.name)}${version}.${hint}`);
}
