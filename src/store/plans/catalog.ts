/** Plans as the runtime needs them. A plan never changes, so it is compiled once and cached. */

import { eq } from 'drizzle-orm';
import { LRUCache } from 'lru-cache';
import { v5 as uuidFromName } from 'uuid';
import { validate } from '../../api/validate.ts';
import { notFound, Refusal } from '../../common/errors.ts';
import { parseJson, stringifyJson } from '../../common/json.ts';
import { KIB, MIB } from '../../common/units.ts';
import { type CompiledPlan, compilePlan } from '../../plan/compile.ts';
import { type PlanDefinition, planDefinitionSchema } from '../../plan/schema.ts';
import type { PlanRef, ResolvedPlan } from '../../rules/plans.ts';
import type { Queryable } from '../database/index.ts';
import { parseStored } from '../rows.ts';
import { plans } from '../schema/index.ts';
import { resolvePlans } from './resolve.ts';

export interface StoredPlan extends CompiledPlan {
  version: number | null;
  description: string | null;
  /** The definition as it was sent, ready to be spliced into an answer. */
  definitionText: string;
  createdAt: number;
}

/** Of definition text. The compiled form takes several times as much. */
const CACHE_CHARACTERS = 16 * MIB;
const ENTRY_OVERHEAD = KIB;
const MAX_NAMES = 10_000;
const INLINE_NAMESPACE = '6f1d5c0e-8b7a-4c39-9d52-3a1e47b0c8f6';

const isBareName = (ref: PlanRef): ref is { name: string } => 'name' in ref && ref.version === undefined;

export class PlanCatalog {
  private readonly cache = new LRUCache<string, StoredPlan>({
    maxSize: CACHE_CHARACTERS,
    sizeCalculation: (plan) => plan.definitionText.length + (plan.description?.length ?? 0) + ENTRY_OVERHEAD,
  });
  private readonly loading = new Map<string, Promise<StoredPlan>>();

  private readonly latelyNewest = new LRUCache<string, ResolvedPlan>({ max: MAX_NAMES });

  constructor(private readonly database: Queryable) {}

  /** One answer for each reference, in order, from one query. A bare `Refusal` means that there is no such plan. */
  async resolve(refs: readonly PlanRef[]): Promise<(ResolvedPlan | Refusal)[]> {
    const answers = await resolvePlans(this.database, refs);
    for (const [index, ref] of refs.entries()) {
      if (!isBareName(ref)) continue;
      const answer = answers[index];
      this.latelyNewest.set(ref.name, answer instanceof Refusal || answer?.refusal ? undefined : answer);
    }
    return answers;
  }

  /** What a bare name meant when it was last resolved. Whoever relies on that must have the commit check it. */
  assume(ref: PlanRef): ResolvedPlan | undefined {
    const plan = isBareName(ref) ? this.latelyNewest.get(ref.name) : undefined;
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
    const [row] = await this.database.orm.select().from(plans).where(eq(plans.id, id));
    if (!row) throw notFound('plan', id);
    // The text is as it was sent: reading it again drops null fields and turns `3.0` into a plain number.
    const definition = validate(planDefinitionSchema, parseJson(row.definition));
    const plan: StoredPlan = {
      ...compilePlan(id, row.name, definition),
      version: row.version,
      description: parseStored(row.description),
      definitionText: row.definition,
      createdAt: row.createdAt,
    };
    this.cache.set(id, plan);
    return plan;
  }
}
