/**
 * The echoes in what a template makes. A plan's author cannot foresee an echo, so it must not take with it all that is
 * computed from the list or object around it. Each expression is run again on redacted data, and only what then comes
 * out otherwise is sensitive.
 */
import { Refusal } from '../../common/errors.ts';
import { isJsonObject, type Json, type JsonObject, own } from '../../common/json.ts';
import { Budget, render, type Scope } from '../../plan/expressions/index.ts';
import { pathsOfMembers, pathsOfTemplate, type SensitivePaths, sensitiveAt } from '../../plan/sensitive-paths.ts';
import type { Draft } from '../draft.ts';
import { echoesBetween, hide, hideMembers } from './paths.ts';

/**
 * By command. The second run has a budget of its own, so that an echo never makes an expression fail. So has the run for
 * what people are shown, which must never change what is sent.
 */
const budgets = { sent: new WeakMap<Draft['allowance'], Budget>(), shown: new WeakMap<Draft['allowance'], Budget>() };
/** Each element of a fan-out reads the same params and results. */
const redactedData = new WeakMap<JsonObject, { echoes: SensitivePaths; redacted: JsonObject }>();

function withoutEchoes(data: JsonObject, echoes: SensitivePaths | undefined): JsonObject {
  if (echoes === undefined) return data;
  const known = redactedData.get(data);
  if (known?.echoes === echoes) return known.redacted;
  const redacted = hideMembers(data, { echoes });
  redactedData.set(data, { echoes, redacted });
  return redacted;
}

export function scopeWithoutEchoes(scope: Scope, echoes: SensitivePaths | undefined): Scope {
  return {
    ...scope,
    params: withoutEchoes(scope.params, sensitiveAt(echoes, 'params')),
    results: withoutEchoes(scope.results, sensitiveAt(echoes, 'results')),
    item: scope.item === undefined ? undefined : hide(scope.item, { echoes: sensitiveAt(echoes, 'item') }),
  };
}

/** `value` is what the template gave. `suspects` are the paths at which `redacted` may differ from the real scope. */
export function echoesOfTemplate(
  draft: Draft,
  template: Json,
  value: Json,
  suspects: SensitivePaths,
  redacted: Scope,
  purpose: keyof typeof budgets = 'sent',
) {
  const budget = budgets[purpose].get(draft.allowance) ?? new Budget();
  budgets[purpose].set(draft.allowance, budget);

  function compare(part: Json, made: Json): SensitivePaths | undefined {
    if (Array.isArray(part) && Array.isArray(made))
      return pathsOfMembers(part.map((element, at) => [String(at), compare(element, made[at] ?? null)]));
    if (isJsonObject(part) && isJsonObject(made))
      return pathsOfMembers(Object.entries(part).map(([key, inner]) => [key, compare(inner, own(made, key) ?? null)]));
    if (!pathsOfTemplate(part, suspects)) return undefined;
    try {
      return echoesBetween(made, render(part, redacted, budget));
    } catch (error) {
      if (error instanceof Refusal) return true;
      throw error;
    }
  }
  return compare(template, value);
}
