/** Which parts of a value are sensitive, and which parts of what a template makes from it. */

import { LRUCache } from 'lru-cache';
import { isJsonObject, type Json, own } from '../common/json.ts';
import { type Inspection, inspect } from './expressions/index.ts';
import { splitTemplate } from './expressions/template.ts';
import type { Action, PlanDefinition } from './schema.ts';

/** `true` for a whole value, else the marks of its members. A list's marks hold for each of its elements. */
export type Marks = true | MemberMarks;
interface MemberMarks {
  [key: string]: Marks;
}

const MAX_MARKS_IN_A_VALUE = 1000;
const MAX_ROUNDS = 20;

export function marksAt(marks: Marks | undefined, ...path: string[]): Marks | undefined {
  let found = marks;
  for (const key of path) found = found === true ? true : own(found, key);
  return found;
}

export function marksOfMembers(members: (readonly [string, Marks | undefined])[]): MemberMarks | undefined {
  const marked = members.filter((member): member is [string, Marks] => member[1] !== undefined);
  return marked.length > 0 ? Object.fromEntries(marked) : undefined;
}

/** Gives back `known` itself where `more` adds nothing to it. */
export function mergeMarks(known: Marks | undefined, more: Marks | undefined): Marks | undefined {
  if (known === true || more === undefined) return known;
  if (known === undefined || more === true) return more;
  const changes = Object.entries(more)
    .map(([key, marks]) => [key, mergeMarks(own(known, key), marks)] as const)
    .filter(([key, marks]) => marks !== own(known, key));
  return changes.length === 0 ? known : { ...known, ...marksOfMembers(changes) };
}

/** The parts of `all` that `known` does not cover. */
export function marksBeyond(known: Marks | undefined, all: Marks | undefined): Marks | undefined {
  if (known === true || all === undefined) return undefined;
  if (known === undefined || all === true) return all;
  return marksOfMembers(Object.entries(all).map(([key, marks]) => [key, marksBeyond(own(known, key), marks)]));
}

export function mergeAll(all: (Marks | undefined)[]): Marks | undefined {
  const members = new Map<string, Marks[]>();
  for (const marks of all) {
    if (marks === true) return true;
    for (const [key, inner] of Object.entries(marks ?? {})) {
      if (!members.get(key)?.push(inner)) members.set(key, [inner]);
    }
  }
  return marksOfMembers([...members].map(([key, inner]) => [key, inner.length === 1 ? inner[0] : mergeAll(inner)]));
}

/**
 * Adds to the marks of params, results or an output. A member with very many marks becomes sensitive as a whole: a
 * loop that copies a value into itself could otherwise double them at each turn.
 */
export function addMarks(known: Marks | undefined, more: Marks | undefined): Marks | undefined {
  const merged = mergeMarks(known, more);
  if (merged === known || merged === true || merged === undefined) return merged;
  const isTooMany = (marks: Marks) => {
    const counted = [marks];
    for (const each of counted) {
      for (const inner of Object.values(each)) if (counted.push(inner) > MAX_MARKS_IN_A_VALUE) return true;
    }
    return false;
  };
  const bounded = ([key, marks]: [string, Marks]) =>
    [key, (marks !== marksAt(known, key) && isTooMany(marks)) || marks] as const;
  return marksOfMembers(Object.entries(merged).map(bounded));
}

/** A plan's `sensitive` as marks on `params` and `results`. */
export function declaredMarks(names: readonly string[]): Marks | undefined {
  return mergeAll(names.flatMap(pathsMeantBy).map((path) => under(path, true)));
}

const under = (path: string[], marks: Marks) => path.reduceRight<Marks>((inner, key) => ({ [key]: inner }), marks);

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
function marksAlong(scope: Marks | undefined, path: string[]): Marks | undefined {
  const firstIndexAt = path[0] === 'item' ? 1 : 2;
  return path.reduce<Marks | undefined>(
    (marks, key, at) => mergeMarks(marksAt(marks, key), at >= firstIndexAt && /^\d+$/.test(key) ? marks : undefined),
    scope,
  );
}

/** A bare path copies its value, marks and all. Anything else that reads a marked part is sensitive as a whole. */
export function marksOfExpression(source: string, scope: Marks | undefined): Marks | undefined {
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
export function marksOfTemplate(template: Json | undefined, scope: Marks | undefined): Marks | undefined {
  if (typeof template === 'string') {
    const marks = splitTemplate(template).map((piece) =>
      typeof piece === 'string' ? undefined : marksOfExpression(piece.source, scope),
    );
    return marks.length === 1 ? marks[0] : marks.some(Boolean) || undefined;
  }
  if (Array.isArray(template)) return mergeAll(template.map((element) => marksOfTemplate(element, scope)));
  if (!isJsonObject(template)) return undefined;
  return marksOfMembers(Object.entries(template).map(([key, member]) => [key, marksOfTemplate(member, scope)]));
}

/** A child's params are its `input`, else its element, else its parent's params. */
export function marksOfChildParams({ input, forEach }: Action, scope: Marks | undefined): Marks | undefined {
  return input === undefined
    ? marksAt(scope, forEach === undefined ? 'params' : 'item')
    : marksOfTemplate(input, scope);
}

/** The other way round: the parent's params and results that are copied into the marked params of its child. */
export function marksGivenToChild(
  { items }: PlanDefinition,
  { input, forEach }: Action,
  childParams: Marks | undefined,
): Marks | undefined {
  const sources = marksOfSources(input ?? (forEach === undefined ? '${params}' : '${item}'), childParams);
  let all = mergeMarks(sources, marksOfSources(forEach, marksAt(sources, 'item')));
  // What it was given may itself be a copy, made by `set` or `assign`.
  for (let round = 0, news = all; news !== undefined && round < MAX_ROUNDS; round += 1) {
    const [params, results] = [marksAt(news, 'params'), marksAt(news, 'results')];
    const copied = items.flatMap(({ set, assign }) => [marksOfSources(set, params), marksOfSources(assign, results)]);
    news = marksBeyond(all, mergeAll(copied));
    all = mergeMarks(all, news);
  }
  return marksOfMembers(['params', 'results'].map((root) => [root, marksAt(all, root)]));
}

function marksOfSources(template: Json | undefined, marks: Marks | undefined): Marks | undefined {
  if (marks === undefined) return undefined;
  if (Array.isArray(template)) return mergeAll(template.map((element) => marksOfSources(element, marks)));
  if (isJsonObject(template))
    return mergeAll(Object.entries(template).map(([key, member]) => marksOfSources(member, marksAt(marks, key))));
  const pieces = typeof template === 'string' ? splitTemplate(template) : [];
  return mergeAll(
    pieces.map((piece) => {
      if (typeof piece === 'string') return undefined;
      // Marks hold for each element of a list, so `cards[0].pin` is a copy of `cards.pin`.
      const path = inspections.memo(piece.source.replace(/\[(\d+|index)\]/g, '')).barePath;
      return path && under(path, marks);
    }),
  );
}

/** What a plan's `set` and `assign` can make sensitive on any route, told without running it. */
export function spreadMarks({ items, sensitive = [] }: PlanDefinition, given?: Marks): Marks | undefined {
  let marks = mergeMarks(declaredMarks(sensitive), given);
  for (let round = 0; marks !== undefined && round < MAX_ROUNDS; round += 1) {
    const before: Marks = marks;
    const spread = (root: string, field: 'set' | 'assign') => {
      const computed = mergeAll(items.map((item) => marksOfTemplate(item[field], before)));
      return [root, addMarks(marksAt(before, root), computed)] as const;
    };
    marks = mergeMarks(before, marksOfMembers([spread('params', 'set'), spread('results', 'assign')]));
    if (marks === before) break;
  }
  return marks;
}
