/** Plans as the runtime needs them. A plan never changes, so it is compiled once and cached. */

import { isNotNull, type SQL, sql } from 'drizzle-orm';
import { LRUCache } from 'lru-cache';
import { v5 as uuidFromName } from 'uuid';
import { validate } from '../../api/validate.ts';
import { parseJson, stringifyJson } from '../../common/json/exact.ts';
import { notFound, Refusal } from '../../common/model/errors.ts';
import { name as nameSchema } from '../../common/model/fields.ts';
import { quote } from '../../common/text/suggest.ts';
import { KIB, MIB } from '../../common/time/units.ts';
import { type CompiledPlan, compilePlan } from '../../plan/compile.ts';
import { type PlanDefinition, planDefinitionSchema } from '../../plan/schema.ts';
import { type PlanRef, type ResolvedPlan, unknownPlan } from '../../rules/plans.ts';
import { arrayOf, givenIds, type Queryable, statement } from '../database/index.ts';
import { findPlan } from '../queries/plans.ts';
import { parseStored } from '../rows.ts';
import { plans } from '../schema/index.ts';

export interface StoredPlan extends CompiledPlan {
  version: number | null;
  description: string | null;
  /** The definition as it was sent, ready to be spliced into an answer. */
  definitionText: string;
  createdAt: number;
}

/** The cache is sized by the length of the definitions. The compiled form takes several times as much. */
const CACHE_CHARACTERS = 16 * MIB;
const ENTRY_OVERHEAD = KIB;
const MAX_NAMES = 10_000;
const INLINE_NAMESPACE = '6f1d5c0e-8b7a-4c39-9d52-3a1e47b0c8f6';

/** A definition is stored as it was sent. Validating it again drops null fields, and turns `3.0` into a plain number. */
export const parseDefinition = (text: string) => validate(planDefinitionSchema, parseJson(text));

const isBareName = (ref: PlanRef): ref is { name: string } => 'name' in ref && ref.version === undefined;

export class PlanCatalog {
  private readonly cache = new LRUCache<string, StoredPlan>({
    maxSize: CACHE_CHARACTERS,
    sizeCalculation: (plan) => plan.definitionText.length + (plan.description?.length ?? 0) + ENTRY_OVERHEAD,
  });
  private readonly loading = new Map<string, Promise<StoredPlan>>();

  private readonly lastResolved = new LRUCache<string, ResolvedPlan>({ max: MAX_NAMES });

  constructor(private readonly database: Queryable) {}

  /** One answer for each reference, in order, from one query. A `Refusal` means that there is no such plan. */
  async resolve(refs: readonly PlanRef[]): Promise<(ResolvedPlan | Refusal)[]> {
    const answers = await resolvePlans(this.database, refs);
    for (const [index, ref] of refs.entries()) {
      if (!isBareName(ref)) continue;
      const answer = answers[index];
      this.lastResolved.set(ref.name, answer instanceof Refusal || answer?.refusal ? undefined : answer);
    }
    return answers;
  }

  /** The version that a name last resolved to, without a query. The commit must then check that none is newer. */
  assume(ref: PlanRef): ResolvedPlan | undefined {
    const plan = isBareName(ref) ? this.lastResolved.get(ref.name) : undefined;
    return plan && this.peek(plan.id) && plan;
  }

  /** From the cache alone. */
  peek(id: string): StoredPlan | undefined {
    return this.cache.get(id);
  }

  /** Plans are never deleted, so only an id that a caller gave can be refused. */
  async get(id: string): Promise<StoredPlan> {
    const known = this.peek(id) ?? this.loading.get(id);
    if (known) return known;
    const loaded = this.load(id).finally(() => this.loading.delete(id));
    this.loading.set(id, loaded);
    return loaded;
  }

  /** Gives a child plan written inside another an id, the same on every replica. It is cached afterwards. */
  async storeInline(name: string, definition: PlanDefinition): Promise<string> {
    const text = stringifyJson(definition);
    const id = uuidFromName(JSON.stringify(name) + text, INLINE_NAMESPACE);
    if (this.peek(id)) return id;
    await this.database.orm
      .insert(plans)
      .values({ id, name, version: null, description: 'null', definition: text, createdAt: this.database.now() })
      .onConflictDoNothing();
    await this.get(id);
    return id;
  }

  private async load(id: string): Promise<StoredPlan> {
    const row = await findPlan(this.database, id);
    if (!row) throw notFound('plan', id);
    const plan: StoredPlan = {
      ...compilePlan(id, row.name, parseDefinition(row.definition)),
      version: row.version,
      description: parseStored(row.description),
      definitionText: row.definition,
      createdAt: row.createdAt,
    };
    this.cache.set(id, plan);
    return plan;
  }
}

const MAX_NAMES_COMPARED = 2000;
const MAX_SUGGESTIONS = 20;

const keyOf = (ref: PlanRef) => ('id' in ref ? ref.id : `${ref.version} ${ref.name}`);

const newest = (condition: SQL, name = sql`ref.name`) =>
  sql`(select id from ${plans} where name = ${name} and ${condition} order by version desc limit 1)`;
/** A subquery for the id of the version that the name starts. */
export const newestLive = (name?: SQL) => newest(sql`version is not null and not is_deprecated`, name);

const selectByRefs = statement(sql`
  select ref.position, plan.id, plan.name, plan.is_deprecated as "isDeprecated"
  from unnest(${givenIds}, ${arrayOf('names', 'text')}, ${arrayOf('versions', 'int')})
    with ordinality as ref(plan_id, name, wanted_version, position)
  join ${plans} plan on plan.id = coalesce(
    ref.plan_id,
    case when ref.wanted_version is null
      then coalesce(${newestLive()}, ${newest(sql`version is not null`)})
      else ${newest(sql`version = ref.wanted_version`)}
    end)`);

type Row = { position: number; id: string; name: string; isDeprecated: boolean };

async function resolvePlans(db: Queryable, refs: readonly PlanRef[]): Promise<(ResolvedPlan | Refusal)[]> {
  if (refs.length === 0) return [];
  const distinct = new Map(refs.map((ref) => [keyOf(ref), ref]));
  // A name that no plan can have, such as one with NUL, would fail the query for all the others.
  const asked = [...distinct.values()].filter((ref) => 'id' in ref || nameSchema.safeParse(ref.name).success);
  const rows = await db.run<Row>(selectByRefs, {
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
