/**
 * Times and durations become text when they are stored as JSON. This works out, from a plan alone, which values may be
 * such text, so that operators can treat those as times and all other text as text.
 */
import { getOrAdd } from '../maps.ts';
import { fail } from './budget.ts';
import type { Run, Scope } from './scope.ts';
import { asBinding, calledName, isAccess, literalKey, type Node, operandsOf } from './syntax.ts';
import { durationIn, isStoredDuration, resemblesTime } from './time-text.ts';

/** Paths inside a value, each covering everything below it. List indexes are left out, and `[]` is the whole value. */
export type TimePaths = string[][];

/** Where a plan keeps times and durations. */
export interface StoredTimes {
  params: Map<string, TimePaths>;
  results: Map<string, TimePaths>;
  item: TimePaths;
}

export const WHOLE: TimePaths = [[]];
const MAX_PATHS = 32;
const MAX_PATH_LENGTH = 8;
const MAKE_TIMES = new Set(['timestamp', 'duration', 'abs', 'min', 'max', 'sum']);
const PASS_VALUES_ON = new Set(['orValue', 'dyn']);

/** Too many paths count as the whole value, since a loop that wraps a value in itself would add them for ever. */
export function mergePaths(all: TimePaths[]): TimePaths {
  if (all.every((each) => each.length === 0)) return [];
  if (all.includes(WHOLE)) return WHOLE;
  const paths = new Map(all.flat().map((path) => [JSON.stringify(path), path]));
  const isWhole = paths.has('[]') || paths.size > MAX_PATHS;
  return isWhole || [...paths.values()].some((path) => path.length > MAX_PATH_LENGTH) ? WHOLE : [...paths.values()];
}

export function pathsUnder(key: string, paths: TimePaths): TimePaths {
  return paths.map((path) => [key, ...path]);
}

/** An undefined key is computed, and so may be any key or index. */
function pathsAt(key: string | undefined, paths: TimePaths): TimePaths {
  const inMember = paths.filter((path) => key === undefined || path.length === 0 || path[0] === key);
  return mergePaths([inMember.map((path) => path.slice(1)), key === undefined || /^\d+$/.test(key) ? paths : []]);
}

/** Cached, because each `+` of a long chain asks about all those before it. */
const sumsOfText = new WeakMap<Node, boolean>();

/** Whether the expression is plainly text: a literal such as `'Due '`, `string(x)`, or a `+` with one of those. */
function isWrittenAsText(node: Node): boolean {
  if (node.op === 'value') return typeof node.args === 'string' && !resemblesTime(node.args);
  if (node.op !== '+') return calledName(node) === 'string';
  return getOrAdd(sumsOfText, node, () => node.args.some(isWrittenAsText));
}

/** The paths of each node in the tree that has any. */
export function timePathsIn(root: Node, stored: StoredTimes): Map<Node, TimePaths> {
  const found = new Map<Node, TimePaths>();
  type Locals = ReadonlyMap<string, TimePaths>;

  const recordOf = (node: Node, locals: Locals) =>
    node.op === 'id' && !locals.has(node.args) && (node.args === 'params' || node.args === 'results')
      ? stored[node.args]
      : undefined;

  function variable(name: string): TimePaths {
    if (name === 'now') return WHOLE;
    if (name === 'pipeline') return [['createdAt']];
    return name === 'item' ? stored.item : [];
  }

  function infer(node: Node, locals: Locals): TimePaths {
    const record = recordOf(node, locals);
    if (record && record.size > MAX_PATHS) return WHOLE;
    if (record) return mergePaths([...record].map(([name, paths]) => pathsUnder(name, paths)));
    if (node.op === 'id') return locals.get(node.args) ?? variable(node.args);
    const macro = asBinding(node);
    if (macro) {
      const subject = visit(macro.subject, locals);
      const body = macro.body.map((part) => visit(part, new Map(locals).set(macro.variable, subject)));
      return macro.kind === 'filter' ? subject : (body.at(-1) ?? []);
    }
    const key = isAccess(node) ? literalKey(node) : undefined;
    const holder = isAccess(node) && recordOf(node.args[0], locals);
    if (holder && key !== undefined) return holder.get(key) ?? [];
    const operands = operandsOf(node).map((operand) => visit(operand, locals));
    if (isAccess(node)) return pathsAt(key, operands[0] ?? []);
    switch (node.op) {
      case 'call':
      case 'rcall':
        if (MAKE_TIMES.has(node.args[0])) return WHOLE;
        return PASS_VALUES_ON.has(node.args[0]) ? mergePaths(operands) : [];
      case 'map':
        return mergePaths(node.args.map(([name, value]) => entry(name, found.get(value) ?? [])));
      case '+':
        return operands.some((paths) => paths.length > 0) && !isWrittenAsText(node) ? mergePaths(operands) : [];
      case 'list':
      case '?:':
        return mergePaths(operands);
      // These give a number, a time or a duration, and never ordinary text.
      case '-':
      case '*':
      case '-_':
        return WHOLE;
      default:
        return [];
    }
  }

  function visit(node: Node, locals: Locals): TimePaths {
    const paths = infer(node, locals);
    if (paths.length > 0) found.set(node, paths);
    return paths;
  }

  visit(root, new Map());
  return found;
}

function entry(key: Node, paths: TimePaths): TimePaths {
  if (key.op === 'value') return pathsUnder(String(key.args), paths);
  return paths.length > 0 ? WHOLE : [];
}

/**
 * - `written`: the expression itself shows that an operand is text.
 * - `stored`: an operand comes from where the plan keeps a time or a duration.
 * - `exchanged`: an operand may come from another plan, and nothing tells what it was there.
 * - `given`: both are text from callers or consumers.
 */
export type Origin = 'written' | 'stored' | 'exchanged' | 'given';

/** The origin of an operator's operands. Only text that resembles a time needs it, so most plans skip the analysis. */
export type OriginOf = (scope: Scope) => Origin;

/** Gives each operator its `OriginOf`. Plans share compiled expressions, so the analysis is cached for each plan. */
export function originsIn(root: Node): (operator: Node) => OriginOf {
  let byPlan: WeakMap<StoredTimes, Map<Node, TimePaths>> | undefined;
  const pathsIn = (stored: StoredTimes) => {
    byPlan ??= new WeakMap();
    return getOrAdd(byPlan, stored, () => timePathsIn(root, stored));
  };
  return (operator) => {
    const operands = operandsOf(operator);
    let isWritten: boolean | undefined;
    return ({ timeSources }) => {
      isWritten ??= operands.some(isWrittenAsText);
      if (isWritten) return 'written';
      if (!timeSources) return 'given';
      const { stored, exchangesData } = timeSources();
      if (operands.some((operand) => pathsIn(stored).has(operand))) return 'stored';
      return exchangesData ? 'exchanged' : 'given';
    };
  };
}

/** Fails if the texts may be another plan's durations, and `differs` says that the answer depends on whether they are. */
export function refuseIfAmbiguous(left: string, right: string, run: Run, differs: (order: number) => boolean): void {
  if (!isStoredDuration(left) && !isStoredDuration(right)) return;
  const [first, second] = [durationIn(left, run.budget), durationIn(right, run.budget)];
  if (first && second && differs(Math.sign(first.ms - second.ms))) {
    fail('its operands may be text, or durations from another plan; put one in duration() or in string()');
  }
}
