/**
 * Follows what consumers reported through a template. A bare path copies a report, which is then searched wherever it is
 * shown. A computed value may hold a caller's text too, so it is never searched: it is withheld from people where it
 * would come out otherwise from the reports as they are shown.
 */
import { isJsonObject, type Json, type JsonObject, own } from '../../common/json.ts';
import type { Scope } from '../../plan/expressions/index.ts';
import {
  barePathOf,
  mergePaths,
  pathsOfMembers,
  pathsOfTemplate,
  type SensitivePaths,
  sensitiveAt,
} from '../../plan/sensitive-paths.ts';
import type { Draft } from '../draft.ts';
import type { Provenance, Secrets } from '../model.ts';
import { echoesOfTemplate } from './derive.ts';
import { provenanceAt, provenanceOfMembers, withMember } from './paths.ts';
import { conceal, exceptAmounts, textsOf } from './texts.ts';

/** `item` is the provenance of the scope's `item`. */
export function provenanceOfTemplate(draft: Draft, template: Json, value: Json, scope: Scope, item?: Provenance) {
  const { secrets } = draft.pipeline;
  const known: Provenance = {
    reported: withMember(secrets?.reported, 'item', item?.reported),
    withheld: withMember(secrets?.withheld, 'item', item?.withheld),
  };
  const suspects = mergePaths(known.reported, known.withheld);
  if (!secrets || !suspects) return undefined;
  let shown: Scope | undefined;

  const follow = (part: Json, made: Json): Provenance | undefined => {
    if (Array.isArray(part) && Array.isArray(made))
      return provenanceOfMembers(part.map((element, at) => [String(at), follow(element, made[at] ?? null)]));
    if (isJsonObject(part) && isJsonObject(made))
      return provenanceOfMembers(
        Object.entries(part).map(([key, inner]) => [key, follow(inner, own(made, key) ?? null)]),
      );
    const path = barePathOf(part);
    if (path) return provenanceAt(known, ...path);
    if (!pathsOfTemplate(part, suspects)) return undefined;
    shown ??= scopeAsShown(draft, secrets, scope, item);
    return { withheld: echoesOfTemplate(draft, part, made, suspects, shown, 'shown') };
  };
  return follow(template, value);
}

/** Each element of a fan-out reads the same params and results. */
const shownData = new WeakMap<JsonObject, { sources: unknown[]; shown: JsonObject }>();

function scopeAsShown({ pipeline }: Draft, secrets: Secrets, scope: Scope, item?: Provenance): Scope {
  const matcher = exceptAmounts(textsOf(pipeline).all);
  const sources = [secrets, pipeline.params, pipeline.results];
  const show = (root: 'params' | 'results') => {
    const data = scope[root];
    const known = shownData.get(data);
    if (known?.sources.every((source, at) => source === sources[at])) return known.shown;
    const shown = conceal(data, provenanceAt(secrets, root), matcher) as JsonObject;
    shownData.set(data, { sources, shown });
    return shown;
  };
  return {
    ...scope,
    params: show('params'),
    results: show('results'),
    item: scope.item === undefined ? undefined : conceal(scope.item, item, matcher),
  };
}

/** Names each of a child's params, so that what a caller adds to them later does not count as reported. */
export function provenanceOfParams(params: JsonObject, whole: Provenance | undefined): Provenance | undefined {
  return provenanceOfMembers(Object.keys(params).map((key) => [key, provenanceAt(whole, key)]));
}

/** The params and results that hold anything reported, each as a whole. */
export function namesWithReports({ reported, withheld }: Provenance): SensitivePaths | undefined {
  const paths = mergePaths(reported, withheld);
  const namesIn = (root: string) =>
    pathsOfMembers(Object.keys(sensitiveAt(paths, root) ?? {}).map((name) => [name, true]));
  return pathsOfMembers(['params', 'results'].map((root) => [root, namesIn(root)]));
}
