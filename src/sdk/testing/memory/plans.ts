import { stringifyJson } from '../../../common/json/exact.ts';
import type { Refusal } from '../../../common/model/errors.ts';
import type { ChildPlan } from '../../../engine/model.ts';
import { type CompiledPlan, compilePlan } from '../../../plan/compile.ts';
import type { PlanDefinition } from '../../../plan/schema.ts';
import { type PlanRef, unknownPlan } from '../../../rules/plans.ts';
import type { Subscriber } from '../../../rules/triggers.ts';

export class MemoryPlans {
  private readonly versions = new Map<string, CompiledPlan[]>();
  private readonly byId = new Map<string, CompiledPlan>();
  private readonly inline = new WeakMap<PlanDefinition, Map<string, CompiledPlan>>();

  constructor(private readonly newId: () => string) {}

  /** The name's next version, unless the definition is the latest one's. It is taken as it is, unchecked. */
  register(name: string, definition: PlanDefinition): CompiledPlan {
    const versions = this.versions.get(name) ?? [];
    const latest = versions.at(-1);
    if (latest && stringifyJson(latest.definition) === stringifyJson(definition)) return latest;
    const plan = this.compile(name, definition);
    this.versions.set(name, [...versions, plan]);
    return plan;
  }

  find(id: string): CompiledPlan | undefined {
    return this.byId.get(id);
  }

  /** The newest versions, with all their triggers. */
  get subscribers(): Subscriber[] {
    const newest = [...this.versions.values()].flatMap((versions) => versions.slice(-1));
    return newest.map(({ id, name, definition }) => ({
      planName: name,
      planId: id,
      triggers: definition.triggers ?? [],
    }));
  }

  resolve(ref: PlanRef | ChildPlan): CompiledPlan | Refusal {
    if ('definition' in ref) return this.compileInline(ref.name, ref.definition);
    const plan = 'id' in ref ? this.find(ref.id) : this.versions.get(ref.name)?.at((ref.version ?? 0) - 1);
    return plan ?? unknownPlan(ref, [...this.versions.keys()]);
  }

  private compileInline(name: string, definition: PlanDefinition): CompiledPlan {
    const byName = this.inline.get(definition) ?? new Map<string, CompiledPlan>();
    const plan = byName.get(name) ?? this.compile(name, definition);
    this.inline.set(definition, byName.set(name, plan));
    return plan;
  }

  private compile(name: string, definition: PlanDefinition): CompiledPlan {
    const plan = compilePlan(this.newId(), name, definition);
    this.byId.set(plan.id, plan);
    return plan;
  }
}
