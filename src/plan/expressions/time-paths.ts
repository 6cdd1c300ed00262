/** Tells, without any data, where an expression's value may hold a time or a duration, even one that is text by now. */
import { asBinding, isAccess, literalKey, type Node, operandsOf } from './syntax.ts';
import { resemblesTime } from './time-text.ts';

/** Places in a value, with all that is inside them. A list's elements count as the list, and `[]` is the value itself. */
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

/** Each `+` of a long chain asks about all those before it. */
const sumsOfText = new WeakMap<Node, boolean>();

/** Whether the plan's author has shown that it is text: `'Due '`, `string(x)`, or something joined to those. */
export function isWrittenAsText(node: Node): boolean {
  if (node.op === 'value') return typeof node.args === 'string' && !resemblesTime(node.args);
  if (node.op !== '+') return (node.op === 'call' || node.op === 'rcall') && node.args[0] === 'string';
  const isText = sumsOfText.get(node) ?? node.args.some(isWrittenAsText);
  sumsOfText.set(node, isText);
  return isText;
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
      // These never give ordinary text.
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
