/** Finds the params and results in which a plan's `set` and `assign` store times and durations, as text. */

import { isJsonObject, type Json, stringifyJson } from '../common/json/exact.ts';
import { actionsOf } from './compile.ts';
import { Fault } from './expressions/budget.ts';
import type { TimeSources } from './expressions/scope.ts';
import { type Node, parse } from './expressions/syntax.ts';
import { splitTemplate } from './expressions/template.ts';
import {
  mergePaths,
  pathsUnder,
  type StoredTimes,
  type TimePaths,
  timePathsIn,
  WHOLE,
} from './expressions/time-paths.ts';
import { getOrAdd } from './maps.ts';
import { destinationOf, type PlanDefinition } from './schema.ts';

/** Each round of the analysis follows a value through at least one more `set` or `assign`. */
const MAX_ROUNDS = 20;
/** A very large plan gets fewer rounds, since other commands wait meanwhile. */
const MAX_CHARACTERS_IN_ALL_ROUNDS = 2_000_000;

const analysed = new WeakMap<PlanDefinition, TimeSources>();

export function timeSourcesOf(definition: PlanDefinition, isChild: boolean): TimeSources {
  const timeSources = getOrAdd(analysed, definition, analyse);
  return isChild ? { ...timeSources, exchangesData: true } : timeSources;
}

function analyse(definition: PlanDefinition): TimeSources {
  const actions = actionsOf(definition);
  const stored: StoredTimes = { params: new Map(), results: new Map(), item: [] };
  const writesTo = (record: Map<string, TimePaths>, field: 'set' | 'assign') =>
    definition.items
      .flatMap((item) => Object.entries(item[field] ?? {}))
      .map(([name, template]) => ({ record, name, pathsIn: pathFinder(template) }));
  const writes = [...writesTo(stored.params, 'set'), ...writesTo(stored.results, 'assign')];

  const size = stringifyJson(definition.items.map(({ set, assign }) => [set, assign])).length;
  const rounds = Math.min(MAX_ROUNDS, MAX_CHARACTERS_IN_ALL_ROUNDS / size);
  let isGrowing = true;
  for (let round = 0; isGrowing && round < rounds; round += 1) {
    isGrowing = false;
    for (const { record, name, pathsIn } of writes) {
      const known = record.get(name) ?? [];
      const paths = mergePaths([known, pathsIn(stored)]);
      if (paths === known || (paths !== WHOLE && paths.length === known.length)) continue;
      record.set(name, paths);
      isGrowing = true;
    }
  }
  stored.item = mergePaths(actions.map(({ forEach = null }) => pathFinder(forEach)(stored)));

  const hasChildren = actions.some((action) => destinationOf(action).kind === 'child');
  const takesEvents = definition.triggers?.some(({ event }) => event !== undefined) ?? false;
  // If the rounds ran out, the data's origin is as uncertain as that of data from another plan.
  return { stored, exchangesData: hasChildren || takesEvents || isGrowing };
}

/** Parses the template once, for all rounds. */
function pathFinder(template: Json): (stored: StoredTimes) => TimePaths {
  if (Array.isArray(template)) {
    const elements = template.map(pathFinder);
    return (stored) => mergePaths(elements.map((pathsIn) => pathsIn(stored)));
  }
  if (isJsonObject(template)) {
    const members = Object.entries(template).map(([key, member]) => [key, pathFinder(member)] as const);
    return (stored) => mergePaths(members.map(([key, pathsIn]) => pathsUnder(key, pathsIn(stored))));
  }
  const [piece, more] = typeof template === 'string' ? splitTemplate(template) : [];
  const tree = typeof piece === 'object' && more === undefined ? treeOf(piece.source) : undefined;
  return (stored) => (tree && timePathsIn(tree, stored).get(tree)) ?? [];
}

/** An expression that does not parse stores nothing. */
function treeOf(source: string): Node | undefined {
  try {
    return parse(source);
  } catch (error) {
    if (error instanceof Fault) return undefined;
    throw error;
  }
}
