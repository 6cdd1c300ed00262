import { notFound, Refusal } from '../common/model/errors.ts';
import { didYouMean, quote } from '../common/text/suggest.ts';

export type PlanRef = { id: string } | { name: string; version?: number };
/** A plan with a `refusal` exists, but may start nothing. */
export type ResolvedPlan = { id: string; name: string; refusal?: Refusal };

export function unknownPlan(ref: PlanRef, knownNames: string[] = []): Refusal {
  if ('id' in ref) return notFound('plan', ref.id);
  if (ref.version !== undefined && knownNames.includes(ref.name)) {
    return new Refusal('NOT_FOUND', `The plan ${quote(ref.name)} has no version ${ref.version}.`);
  }
  const hint = didYouMean(ref.name, knownNames) || ' Register it with POST /plan/register.';
  return new Refusal('NOT_FOUND', `There is no plan named ${quote(ref.name)}.${hint}`);
}
