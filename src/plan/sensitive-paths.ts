/** Which parts of a value are sensitive, and which parts of what a template makes from it. */

import { LRUCache } from 'lru-cache';
import { isJsonObject, type Json, own } from '../common/json/exact.ts';
import { type Inspection, inspect } from './expressions/index.ts';
import { splitTemplate } from './expressions/template.ts';
import type { Action, PlanDefinition } from './schema.ts';

/**
 * `true` if a whole value is sensitive, else the paths in each member. A list's paths hold for each of its elements.
 */
export type SensitivePaths = true | MemberPaths;
interface MemberPaths {
  [key: string]: SensitivePaths;
}

/** Undefined where nothing is sensitive. */
type PathsOrNone = SensitivePaths | undefined;

const MAX_PATHS_IN_A_VALUE = 1000;
const MAX_ROUNDS = 20;

export function sensitiveAt(paths: PathsOrNone, ...path: string[]): PathsOrNone {
  let found = paths;
  for (const key of path) found = found === true ? true : own(found, key);
  return found;
}

export function pathsOfMembers(members: (readonly [string, PathsOrNone])[]): MemberPaths | undefined {
  const sensitive = members.filter((member): member is [string, SensitivePaths] => member[1] !== undefined);
  return sensitive.length > 0 ? Object.fromEntries(sensitive) : undefined;
}

/** Gives back `known` itself where `more` adds nothing to it. */
export function mergePaths(known: PathsOrNone, more: PathsOrNone): PathsOrNone {
  if (known === true || more === undefined) return known;
  if (known === undefined || more === true) return more;
  const changes = Object.entries(more)
    .map(([key, paths]) => [key, mergePaths(own(known, key), paths)] as const)
    .filter(([key, paths]) => paths !== own(known, key));
  return changes.length === 0 ? known : { ...known, ...pathsOfMembers(changes) };
}

/** The parts of `all` that `known` does not cover. */
export function pathsBeyond(known: PathsOrNone, all: PathsOrNone): PathsOrNone {
  if (known === true || all === undefined) return undefined;
  if (known === undefined || all === true) return all;
  return pathsOfMembers(Object.entries(all).map(([key, paths]) => [key, pathsBeyond(own(known, key), paths)]));
}

export function mergeAll(all: PathsOrNone[]): PathsOrNone {
  const members = new Map<string, SensitivePaths[]>();
  for (const paths of all) {
    if (paths === true) return true;
    for (const [key, inner] of Object.entries(paths ?? {})) {
      if (!members.get(key)?.push(inner)) members.set(key, [inner]);
    }
  }
  return pathsOfMembers([...members].map(([key, inner]) => [key, inner.length === 1 ? inner[0] : mergeAll(inner)]));
}

/**
 * Adds to the paths of params, results or an output. A member with very many paths becomes sensitive as a whole: a
 * loop that copies a value into itself could otherwise double them at each turn.
 */
export function addPaths(known: PathsOrNone, more: PathsOrNone): PathsOrNone {
  const merged = mergePaths(known, more);
  if (merged === known || merged === true || merged === undefined) return merged;
  const isTooMany = (paths: SensitivePaths) => {
    const counted = [paths];
    for (const each of counted) {
      for (const inner of Object.values(each)) if (counted.push(inner) > MAX_PATHS_IN_A_VALUE) return true;
    }
    return false;
  };
  const bounded = ([key, paths]: [string, SensitivePaths]) =>
    [key, (paths !== sensitiveAt(known, key) && isTooMany(paths)) || paths] as const;
  return pathsOfMembers(Object.entries(merged).map(bounded));
}

/** A plan's `sensitive` as paths on `params` and `results`. */
export function declaredPaths(names: readonly string[]): PathsOrNone {
  return mergeAll(names.flatMap(pathsMeantBy).map((path) => under(path, true)));
}

const under = (path: string[], paths: SensitivePaths) =>
  path.reduceRight<SensitivePaths>((inner, key) => ({ [key]: inner }), paths);

/**
 * A dot may belong to a name, as in the action `cards.create`, or lead into a value. All interpretations are hidden.
 */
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

/** A number in a path may be a list's index, which paths leave out: `cards[0].pin` reads `cards.pin`. */
function pathsAlong(scope: PathsOrNone, path: string[]): PathsOrNone {
  const firstIndexAt = path[0] === 'item' ? 1 : 2;
  return path.reduce<PathsOrNone>(
    (paths, key, at) =>
      mergePaths(sensitiveAt(paths, key), at >= firstIndexAt && /^\d+$/.test(key) ? paths : undefined),
    scope,
  );
}

/** An expression that is only a path keeps its value's paths. Any other that reads a sensitive part is wholly so. */
export function pathsOfExpression(source: string, scope: PathsOrNone): PathsOrNone {
  const { barePath, reads } = inspections.memo(source);
  if (barePath) return pathsAlong(scope, barePath);
  return reads.some(({ path }) => pathsAlong(scope, path)) || undefined;
}

/** The path, where the template is one `${…}` with nothing else in it. */
export function barePathOf(template: Json): string[] | undefined {
  const [only, ...others] = typeof template === 'string' ? splitTemplate(template) : [];
  return typeof only === 'object' && others.length === 0 ? inspections.memo(only.source).barePath : undefined;
}

/** `scope` holds the paths of each variable. */
export function pathsOfTemplate(template: Json | undefined, scope: PathsOrNone): PathsOrNone {
  if (typeof template === 'string') {
    const paths = splitTemplate(template).map((piece) =>
      typeof piece === 'string' ? undefined : pathsOfExpression(piece.source, scope),
    );
    return paths.length === 1 ? paths[0] : paths.some(Boolean) || undefined;
  }
  if (Array.isArray(template)) return mergeAll(template.map((element) => pathsOfTemplate(element, scope)));
  if (!isJsonObject(template)) return undefined;
  return pathsOfMembers(Object.entries(template).map(([key, member]) => [key, pathsOfTemplate(member, scope)]));
}

/** A child's params are its `input`, else its element, else its parent's params. */
export const childParamsTemplate = ({ input, forEach }: Action): Json =>
  input ?? (forEach === undefined ? '${params}' : '${item}');

export function pathsOfChildParams(action: Action, scope: PathsOrNone): PathsOrNone {
  // A null input is refused when the action runs, so nothing is passed on.
  return action.input === null ? undefined : pathsOfTemplate(childParamsTemplate(action), scope);
}

/** The other way round: the parent's params and results that are copied into the sensitive params of its child. */
export function pathsGivenToChild({ items }: PlanDefinition, action: Action, childParams: PathsOrNone): PathsOrNone {
  const sources = pathsOfSources(childParamsTemplate(action), childParams);
  let all = mergePaths(sources, pathsOfSources(action.forEach, sensitiveAt(sources, 'item')));
  // What it was given may itself be a copy, made by `set` or `assign`.
  for (let round = 0, added = all; added !== undefined && round < MAX_ROUNDS; round += 1) {
    const [params, results] = [sensitiveAt(added, 'params'), sensitiveAt(added, 'results')];
    const copied = items.flatMap(({ set, assign }) => [pathsOfSources(set, params), pathsOfSources(assign, results)]);
    added = pathsBeyond(all, mergeAll(copied));
    all = mergePaths(all, added);
  }
  return pathsOfMembers(['params', 'results'].map((root) => [root, sensitiveAt(all, root)]));
}

/** The values in the scope that a template copies into these paths of its value. */
export function pathsOfSources(template: Json | undefined, paths: PathsOrNone): PathsOrNone {
  if (paths === undefined) return undefined;
  if (Array.isArray(template)) return mergeAll(template.map((element) => pathsOfSources(element, paths)));
  if (isJsonObject(template))
    return mergeAll(Object.entries(template).map(([key, member]) => pathsOfSources(member, sensitiveAt(paths, key))));
  const pieces = typeof template === 'string' ? splitTemplate(template) : [];
  return mergeAll(
    pieces.map((piece) => {
      if (typeof piece === 'string') return undefined;
      // A list's paths hold for each of its elements, so `cards[0].pin` is a copy of `cards.pin`.
      const path = inspections.memo(piece.source.replace(/\[(\d+|index)\]/g, '')).barePath;
      return path && under(path, paths);
    }),
  );
}

/** What a plan's `set` and `assign` can make sensitive on any route, worked out without running it. */
export function spreadPaths({ items, sensitive = [] }: PlanDefinition, given?: SensitivePaths): PathsOrNone {
  let paths = mergePaths(declaredPaths(sensitive), given);
  for (let round = 0; paths !== undefined && round < MAX_ROUNDS; round += 1) {
    const before: SensitivePaths = paths;
    const spread = (root: string, field: 'set' | 'assign') => {
      const computed = mergeAll(items.map((item) => pathsOfTemplate(item[field], before)));
      return [root, addPaths(sensitiveAt(before, root), computed)] as const;
    };
    paths = mergePaths(before, pathsOfMembers([spread('params', 'set'), spread('results', 'assign')]));
    if (paths === before) break;
  }
  return paths;
}
