/**
 * What a plan's picture shows: its states, and one arrow for each pair that items join. A definition is as it was sent,
 * so an absent field may be null.
 */
import { own } from '@service/common/json/exact.ts';
import type { Item } from '@service/plan/schema.ts';
import { INITIAL_STATE, sourcesOf } from '@service/plan/sources.ts';
import type { Plan, PlanDefinition } from 'shiftline/client';

export interface State {
  name: string;
  kind: 'start' | 'step' | 'person' | 'completed' | 'failed';
  /** The actions that run on the way in. */
  actions: string[];
}

export interface Arrow {
  from: string;
  to: string;
  labels: string[];
  isManual: boolean;
}

export const arrowKey = (from: string, to: string) => JSON.stringify([from, to]);

export const stateNamesOf = ({ items }: PlanDefinition) => [
  ...new Set([INITIAL_STATE, ...items.flatMap((item) => [...sourcesOf(item), item.stateName ?? INITIAL_STATE])]),
];

export const stateNamesOfAll = (versions: Plan[]) => [
  ...new Set(versions.flatMap((plan) => stateNamesOf(plan.planDefinition))),
];

export function outlineOf(definition: PlanDefinition): { states: State[]; arrows: Arrow[] } {
  const states = new Map<string, State>();
  for (const name of stateNamesOf(definition)) {
    states.set(name, { name, kind: own(definition.states ?? undefined, name)?.end ?? 'completed', actions: [] });
  }
  const arrows = new Map<string, Arrow>();
  for (const item of definition.items) {
    const to = item.stateName ?? undefined;
    for (const from of sourcesOf(item)) {
      const source = states.get(from) as State;
      if (source.kind !== 'person') source.kind = item.form ? 'person' : from === INITIAL_STATE ? 'start' : 'step';
      if (to === undefined) continue;
      const { labels = [], isManual = false } = arrows.get(arrowKey(from, to)) ?? {};
      arrows.set(arrowKey(from, to), {
        from,
        to,
        labels: [...labels, ...labelOf(item)],
        isManual: isManual || !item.on,
      });
    }
    const target = to === undefined ? undefined : states.get(to);
    if (target) target.actions = [...new Set([...target.actions, ...actionNamesOf(item)])];
  }
  return { states: [...states.values()], arrows: [...arrows.values()] };
}

const actionNamesOf = ({ itemActions }: Item) =>
  (itemActions ?? []).map(
    ({ addressName, name, routingKey, exchange, queueName, plan }) =>
      addressName ?? name ?? (routingKey || exchange) ?? queueName ?? (typeof plan === 'string' ? plan : 'child plan'),
  );

/** Most arrows are taken when the work is done, or by a shift; only the others need words. */
function labelOf({ on, when, commit }: Item): string[] {
  const words = [commit && '(commit)', triggerOf(on), when && `if ${when.replaceAll('params.', '')}`].filter(Boolean);
  return words.length > 0 ? [words.join(' ')] : [];
}

function triggerOf(on: Item['on']): string | undefined {
  if (!on || typeof on === 'string') return on === 'failed' ? 'on failure' : undefined;
  if ('signal' in on) return `signal ${on.signal}`;
  return 'after' in on ? `after ${on.after}` : `at ${on.at}`;
}
