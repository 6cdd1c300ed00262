/** Which parts of a value are sensitive, and which parts of what a template makes from it. */

import { LRUCache } from 'lru-cache';
import { isJsonObject, type Json, own } from '../common/json.ts';
import { type Inspection, inspect } from './expressions/index.ts';
import { splitTemplate } from './expressions/template.ts';
import type { Action, PlanDefinition } from './schema.ts';

/** `true` for a whole value, else the marks of its members. A list's marks hold for each of its elements. */
export type SensitivePaths = true | MemberPaths;
interface MemberPaths {
  [key: string]: SensitivePaths;
}

const MAX_MARKS_IN_A_VALUE = 1000;
const MAX_ROUNDS = 20;

export function sensitiveAt(marks: SensitivePaths | undefined, ...path: string[]): SensitivePaths | undefined {
  let found = marks;
  for (const key of path) found = found === true ? true : own(found, key);
  return found;
}

export function pathsOfMembers(members: (readonly [string, SensitivePaths | undefined])[]): MemberPaths | undefined {
  const marked = members.filter((member): member is [string, SensitivePaths] => member[1] !== undefined);
  return marked.length > 0 ? Object.fromEntries(marked) : undefined;
}

/** Gives back `known` itself where `more` adds nothing to it. */
export function mergePaths(
  known: SensitivePaths | undefined,
  more: SensitivePaths | undefined,
): SensitivePaths | undefined {
  if (known === true || more === undefined) return known;
  if (known === undefined || more === true) return more;
  const changes = Object.entries(more)
    .map(([key, marks]) => [key, mergePaths(own(known, key), marks)] as const)
    .filter(([key, marks]) => marks !== own(known, key));
  return changes.length === 0 ? known : { ...known, ...pathsOfMembers(changes) };
}

/** The parts of `all` that `known` does not cover. */
export function pathsBeyond(
  known: SensitivePaths | undefined,
  all: SensitivePaths | undefined,
): SensitivePaths | undefined {
  if (known === true || all === undefined) return undefined;
  if (known === undefined || all === true) return all;
  return pathsOfMembers(Object.entries(all).map(([key, marks]) => [key, pathsBeyond(own(known, key), marks)]));
}

export function mergeAll(all: (SensitivePaths | undefined)[]): SensitivePaths | undefined {
  const members = new Map<string, SensitivePaths[]>();
  for (const marks of all) {
    if (marks === true) return true;
    for (const [key, inner] of Object.entries(marks ?? {})) {
      if (!members.get(key)?.push(inner)) members.set(key, [inner]);
    }
  }
  return pathsOfMembers([...members].map(([key, inner]) => [key, inner.length === 1 ? inner[0] : mergeAll(inner)]));
}

/**
 * Adds to the marks of params, results or an output. A member with very many marks becomes sensitive as a whole: a
 * loop that copies a value into itself could otherwise double them at each turn.
 */
export function addPaths(
  known: SensitivePaths | undefined,
  more: SensitivePaths | undefined,
): SensitivePaths | undefined {
  const merged = mergePaths(known, more);
  if (merged === known || merged === true || merged === undefined) return merged;
  const isTooMany = (marks: SensitivePaths) => {
    const counted = [marks];
    for (const each of counted) {
      for (const inner of Object.values(each)) if (counted.push(inner) > MAX_MARKS_IN_A_VALUE) return true;
    }
    return false;
  };
  const bounded = ([key, marks]: [string, SensitivePaths]) =>
    [key, (marks !== sensitiveAt(known, key) && isTooMany(marks)) || marks] as const;
  return pathsOfMembers(Object.entries(merged).map(bounded));
}

/** A plan's `sensitive` as marks on `params` and `results`. */
export function declaredPaths(names: readonly string[]): SensitivePaths | undefined {
  return mergeAll(names.flatMap(pathsMeantBy).map((path) => under(path, true)));
}

const under = (path: string[], marks: SensitivePaths) =>
  path.reduceRight<SensitivePaths>((inner, key) => ({ [key]: inner }), marks);

/** A dot may belong to a name, as in the action `cards.create`, or lead into a value. Every reading is hidden. */
function pathsMeantBy(name: string): string[][] {
  const readings = (root: string, keys: string[]) =>
    keys.map((_, last) => [root, keys.slice(0, last + 1).join('.'), ...keys.slice(last + 1)]);
  const keys = name.replace(/\[[\d*]*\]/g, '').split('.');
  const [root = '', ...rest] = keys;
  const isRooted = root === 'params' || root === 'results';
  if (isRooted && rest.length === 0) return [[root]];
  return [['params', name], ...(isRooted ? readings(root, rest) : readings('params', keys))];
}

const inspections = new LRUCache<string, Inspection>({
  maxSize: 1_000_000,
  sizeCalculation: (_inspection, source) => source.length + 50,
  memoMethod: (source) => inspect(source),
});

/** A number in a path may be a list's index, which marks leave out: `cards[0].pin` reads `cards.pin`. */
function marksAlong(scope: SensitivePaths | undefined, path: string[]): SensitivePaths | undefined {
  const firstIndexAt = path[0] === 'item' ? 1 : 2;
  return path.reduce<SensitivePaths | undefined>(
    (marks, key, at) =>
      mergePaths(sensitiveAt(marks, key), at >= firstIndexAt && /^\d+$/.test(key) ? marks : undefined),
    scope,
  );
}

/** A bare path copies its value, marks and all. Anything else that reads a marked part is sensitive as a whole. */
export function pathsOfExpression(source: string, scope: SensitivePaths | undefined): SensitivePaths | undefined {
  const { barePath, reads } = inspections.memo(source);
  if (barePath) return marksAlong(scope, barePath);
  return reads.some(({ path }) => marksAlong(scope, path)) || undefined;
}

/** The path, where the template is one `${…}` with nothing else in it. */
export function barePathOf(template: Json): string[] | undefined {
  const [only, ...others] = typeof template === 'string' ? splitTemplate(template) : [];
  return typeof only === 'object' && others.length === 0 ? inspections.memo(only.source).barePath : undefined;
}

/** `scope` holds the marks of each variable. */
export function pathsOfTemplate(
  template: Json | undefined,
  scope: SensitivePaths | undefined,
): SensitivePaths | undefined {
  if (typeof template === 'string') {
    const marks = splitTemplate(template).map((piece) =>
      typeof piece === 'string' ? undefined : pathsOfExpression(piece.source, scope),
    );
    return marks.length === 1 ? marks[0] : marks.some(Boolean) || undefined;
  }
  if (Array.isArray(template)) return mergeAll(template.map((element) => pathsOfTemplate(element, scope)));
  if (!isJsonObject(template)) return undefined;
  return pathsOfMembers(Object.entries(template).map(([key, member]) => [key, pathsOfTemplate(member, scope)]));
}

/** A child's params are its `input`, else its element, else its parent's params. */
export const childParamsTemplate = ({ input, forEach }: Action): Json =>
  input ?? (forEach === undefined ? '${params}' : '${item}');

export function pathsOfChildParams(action: Action, scope: SensitivePaths | undefined): SensitivePaths | undefined {
  // A null input is refused when the action runs, so nothing is passed on.
  return action.input === null ? undefined : pathsOfTemplate(childParamsTemplate(action), scope);
}

/** The other way round: the parent's params and results that are copied into the marked params of its child. */
export function pathsGivenToChild(
  { items }: PlanDefinition,
  action: Action,
  childParams: SensitivePaths | undefined,
): SensitivePaths | undefined {
  const sources = pathsOfSources(childParamsTemplate(action), childParams);
  let all = mergePaths(sources, pathsOfSources(action.forEach, sensitiveAt(sources, 'item')));
  // What it was given may itself be a copy, made by `set` or `assign`.
  for (let round = 0, news = all; news !== undefined && round < MAX_ROUNDS; round += 1) {
    const [params, results] = [sensitiveAt(news, 'params'), sensitiveAt(news, 'results')];
    const copied = items.flatMap(({ set, assign }) => [pathsOfSources(set, params), pathsOfSources(assign, results)]);
    news = pathsBeyond(all, mergeAll(copied));
    all = mergePaths(all, news);
  }
  return pathsOfMembers(['params', 'results'].map((root) => [root, sensitiveAt(all, root)]));
}

function pathsOfSources(template: Json | undefined, marks: SensitivePaths | undefined): SensitivePaths | undefined {
  if (marks === undefined) return undefined;
  if (Array.isArray(template)) return mergeAll(template.map((element) => pathsOfSources(element, marks)));
  if (isJsonObject(template))
    return mergeAll(Object.entries(template).map(([key, member]) => pathsOfSources(member, sensitiveAt(marks, key))));
  const pieces = typeof template === 'string' ? splitTemplate(template) : [];
  return mergeAll(
    pieces.map((piece) => {
      if (typeof piece === 'string') return undefined;
      // SensitivePaths hold for each element of a list, so `cards[0].pin` is a copy of `cards.pin`.
      const path = inspections.memo(piece.source.replace(/\[(\d+|index)\]/g, '')).barePath;
      return path && under(path, marks);
    }),
  );
}

/** What a plan's `set` and `assign` can make sensitive on any route, told without running it. */
export function spreadPaths(
  { items, sensitive = [] }: PlanDefinition,
  given?: SensitivePaths,
): SensitivePaths | undefined {
  let marks = mergePaths(declaredPaths(sensitive), given);
  for (let round = 0; marks !== undefined && round < MAX_ROUNDS; round += 1) {
    const before: SensitivePaths = marks;
    const spread = (root: string, field: 'set' | 'assign') => {
      const computed = mergeAll(items.map((item) => pathsOfTemplate(item[field], before)));
      return [root, addPaths(sensitiveAt(before, root), computed)] as const;
    };
    marks = mergePaths(before, pathsOfMembers([spread('params', 'set'), spread('results', 'assign')]));
    if (marks === before) break;
  }
  return marks;
}
