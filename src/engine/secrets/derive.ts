/**
 * Works out which parts of a template's value are sensitive, from what is sensitive in the data that it reads.
 *
 * `marks` follow from the paths that an expression reads. That would be too coarse for the other kinds: a plan's author
 * cannot foresee an echo, and one echo in a list must not hide all that is computed from the list. So the expression is
 * run again on redacted data, and only the parts that then come out differently are sensitive.
 */

import { isJsonObject, type Json, type JsonObject, own } from '../../common/json/exact.ts';
import { Refusal } from '../../common/model/errors.ts';
import { WeakMemo } from '../../common/weak-memo.ts';
import { type Budget, render, type Scope } from '../../plan/expressions/index.ts';
import {
  barePathOf,
  mergeAll,
  mergePaths,
  pathsOfMembers,
  pathsOfTemplate,
  type SensitivePaths,
  sensitiveAt,
} from '../../plan/sensitive-paths.ts';
import { catchRefusal, type Draft } from '../draft.ts';
import type { Locals } from '../evaluate.ts';
import type { Provenance } from '../model.ts';
import { differingPaths, hide, hideMembers, provenanceAt, withMember } from './paths.ts';

/** The paths in `value`, which `template` gave. */
type FindPaths = (template: Json, value: Json) => SensitivePaths | undefined;

/** Each element of a fan-out reads the same params and results, so their redacted forms are kept. */
const dataWithoutEchoes = new WeakMemo<JsonObject, JsonObject>();
const dataAsShown = new WeakMemo<JsonObject, JsonObject>();

/** Applies `find` to each leaf of the template, and puts the paths that it gives together. */
function pathsOfLeaves(template: Json, value: Json, find: FindPaths): SensitivePaths | undefined {
  if (Array.isArray(template) && Array.isArray(value))
    return pathsOfMembers(template.map((part, at) => [String(at), pathsOfLeaves(part, value[at] ?? null, find)]));
  if (!isJsonObject(template) || !isJsonObject(value)) return find(template, value);
  return pathsOfMembers(
    Object.entries(template).map(([key, part]) => [key, pathsOfLeaves(part, own(value, key) ?? null, find)]),
  );
}

/** Compares a value with a second run of its template. `changed` holds every path at which the two scopes differ. */
function compareWithRerun(changed: SensitivePaths | undefined, redacted: () => Scope, budget: Budget): FindPaths {
  return (template, value) => {
    if (!pathsOfTemplate(template, changed)) return undefined;
    const rerun = catchRefusal(() => render(template, redacted(), budget));
    return rerun instanceof Refusal ? true : differingPaths(value, rerun);
  };
}

export function echoesOf(draft: Draft, template: Json, value: Json, scope: Scope & Locals): SensitivePaths | undefined {
  const { itemSensitivity, resultOf } = scope;
  let echoes = withMember(draft.pipeline.secrets?.echoes, 'item', itemSensitivity?.echoes);
  if (resultOf)
    echoes = withMember(echoes, 'results', withMember(sensitiveAt(echoes, 'results'), resultOf.name, resultOf.echoes));
  if (echoes === undefined) return undefined;

  const redact = (root: 'params' | 'results') => {
    const [data, inData] = [scope[root], sensitiveAt(echoes, root)];
    return inData ? dataWithoutEchoes.get(data, [inData], () => hideMembers(data, { echoes: inData })) : data;
  };
  const item = scope.item === undefined ? undefined : hide(scope.item, { echoes: sensitiveAt(echoes, 'item') });
  const redacted = { ...scope, params: redact('params'), results: redact('results'), item };
  return pathsOfLeaves(
    template,
    value,
    compareWithRerun(echoes, () => redacted, draft.allowance.echoReruns),
  );
}

/**
 * An error's text is for people. These are the parts of one expression's value that they would be shown differently.
 */
export function hiddenInErrorText(draft: Draft, scope: Scope): FindPaths {
  const { echoes, reported, withheld } = draft.pipeline.secrets ?? {};
  const shown = { ...scope, ...draft.secretSearch.shownData() };
  return compareWithRerun(mergeAll([echoes, reported, withheld]), () => shown, draft.allowance.echoReruns);
}

/**
 * An expression that is only a path copies a report, so its value is `reported` too. A computed value may also hold a
 * caller's text, where a match would confirm the caller's guess at a secret. So it is never searched: it is `withheld`
 * if it comes out differently from the reports as people are shown them.
 */
export function provenanceOf(draft: Draft, template: Json, value: Json, scope: Scope & Locals): Provenance {
  const { secrets } = draft.pipeline;
  const reported = withMember(secrets?.reported, 'item', scope.itemSensitivity?.reported);
  const withheld = withMember(secrets?.withheld, 'item', scope.itemSensitivity?.withheld);
  if (!reported && !withheld) return {};

  let shown: Scope | undefined;
  const shownScope = () => {
    shown ??= scopeAsShown(draft, scope);
    return shown;
  };
  const follow = (known: SensitivePaths | undefined, ifComputed?: FindPaths) =>
    pathsOfLeaves(template, value, (leaf, leafValue) => {
      const path = barePathOf(leaf);
      return path ? sensitiveAt(known, ...path) : ifComputed?.(leaf, leafValue);
    });
  const findWithheld = compareWithRerun(mergePaths(reported, withheld), shownScope, draft.allowance.provenanceReruns);
  return { reported: follow(reported), withheld: follow(withheld, findWithheld) };
}

function scopeAsShown({ pipeline: { secrets, params, results }, secretSearch }: Draft, scope: Scope & Locals): Scope {
  const show = (root: 'params' | 'results') => {
    const redact = () => secretSearch.redactReportedParts(scope[root], provenanceAt(secrets, root)) as JsonObject;
    return dataAsShown.get(scope[root], [secrets, params, results], redact);
  };
  const item =
    scope.item === undefined ? undefined : secretSearch.redactReportedParts(scope.item, scope.itemSensitivity);
  return { ...scope, params: show('params'), results: show('results'), item };
}
