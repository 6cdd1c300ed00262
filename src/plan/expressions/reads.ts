import { asBinding, isAccess, isOptionalAccess, literalKey, type Node, operandsOf, TYPE_NAMES } from './syntax.ts';

/** One use of a variable. */
export interface Read {
  /** The variable and its keys, as far as they are written out: `params.a[index].b` is `['params', 'a']`. */
  path: string[];
  /** Its absence does no harm: it is the subject of a test like `has()`, or stands behind one. */
  isGuarded: boolean;
  /** The expression fails whenever the path is missing, whatever the other data. */
  isCertain: boolean;
}

interface Place {
  locals: readonly string[];
  /** Names, such as `params.coupon`, whose presence a condition around this place tests. */
  tested: readonly string[];
  isCertain: boolean;
}

/** The first two steps of a path: a param, a result or a state. */
export const nameOf = (path: readonly string[]): string => path.slice(0, 2).join('.');

function pathOf(node: Node): string[] | undefined {
  if (node.op === 'id') return [node.args];
  if (!isAccess(node)) return undefined;
  const key = literalKey(node);
  const base = key === undefined ? undefined : pathOf(node.args[0]);
  return base && [...base, key as string];
}

/** The path whose presence the node asks about: `has(a.b)`, `'b' in a` or `a.?b`. */
function testedPath(node: Node): string[] | undefined {
  if (node.op === 'call' && node.args[0] === 'has') return node.args[1][0] && pathOf(node.args[1][0]);
  if (node.op === 'in' && node.args[0].op === 'value') {
    const base = node.args[1].op === 'id' ? [node.args[1].args] : undefined;
    return base && [...base, String(node.args[0].args)];
  }
  let inner = node;
  while (isAccess(inner) && inner.args[0].op !== 'id') inner = inner.args[0];
  return isOptionalAccess(inner) ? pathOf(node) : undefined;
}

/** The names tested anywhere in a condition. Which way round is ignored: asking at all shows that absence is expected. */
export function testedIn(node: Node, found = new Set<string>()): Set<string> {
  const path = testedPath(node);
  if (path) found.add(nameOf(path));
  else for (const operand of operandsOf(node)) testedIn(operand, found);
  return found;
}

/** The operands of `a && b && c`. */
export function chainOf(node: Node, operator: '&&' | '||'): Node[] {
  const operands: Node[] = [];
  const pending = [node];
  for (let next = pending.pop(); next; next = pending.pop()) {
    if (next.op === operator) pending.push(next.args[1], next.args[0]);
    else operands.push(next);
  }
  return operands;
}

export function readsIn(root: Node): Read[] {
  const reads: Read[] = [];
  const visit = (node: Node, place: Place): void => {
    const tested = testedPath(node);
    const path = tested ?? pathOf(node);
    if (path) {
      if (place.locals.includes(path[0] as string) || TYPE_NAMES.has(path[0] as string)) return;
      const isGuarded = tested !== undefined || place.tested.includes(nameOf(path));
      reads.push({ path, isGuarded, isCertain: place.isCertain && !isGuarded });
      return;
    }
    const behind = (condition: Node) => ({
      ...place,
      tested: [...place.tested, ...testedIn(condition)],
      isCertain: false,
    });
    const macro = asBinding(node);
    if (macro) {
      visit(macro.subject, place);
      const inside = { ...behind(macro.body[0] as Node), locals: [...place.locals, macro.variable] };
      for (const part of macro.body) visit(part, inside);
    } else if (node.op === '&&' || node.op === '||') {
      const inside = behind(node);
      for (const operand of chainOf(node, node.op)) visit(operand, inside);
    } else if (node.op === '?:') {
      visit(node.args[0], place);
      for (const branch of node.args.slice(1)) visit(branch, behind(node.args[0]));
    } else {
      const isTest = node.op === 'call' && node.args[0] === 'has';
      for (const operand of operandsOf(node)) visit(operand, isTest ? { ...place, isCertain: false } : place);
    }
  };
  visit(root, { locals: [], tested: [], isCertain: true });
  return reads;
}
