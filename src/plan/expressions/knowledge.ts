/** What the outcome of a condition proves about the data. */
import { decimalLiteral } from './numbers.ts';
import { chainOf, isAccess, isOptionalAccess, type Node, pathOf, sourceOf } from './syntax.ts';

/** About a param or a result, which the first two steps of its path name. */
export type Fact = `${FactKind} ${string}`;
type FactKind = 'present' | 'absent' | 'notNull' | 'absentOrNull';

export function factAbout(kind: FactKind, path: readonly string[]): Fact {
  return `${kind} ${path[0]}.${path[1]}`;
}

/** The path whose presence the node asks about: `has(a.b)`, `'b' in a` or `a.?b.hasValue()`. */
export function testedPath(node: Node): string[] | undefined {
  if (node.op === 'call' && node.args[0] === 'has') return node.args[1][0] && pathOf(node.args[1][0]);
  if (node.op === 'rcall' && node.args[0] === 'hasValue' && isOptionalPath(node.args[1])) return pathOf(node.args[1]);
  if (node.op !== 'in' || node.args[0].op !== 'value' || node.args[1].op !== 'id') return undefined;
  return [node.args[1].args, String(node.args[0].args)];
}

/** Whether the path has a `.?` in it, which forgives any key that is missing. */
export function isOptionalPath(node: Node): boolean {
  return isAccess(node) && (isOptionalAccess(node) || isOptionalPath(node.args[0]));
}

export function factsWhen(node: Node, outcome: boolean): Fact[] {
  const tested = testedPath(node);
  // Only `in` asks about the key alone. The other tests are also false for a key that holds null.
  if (tested && node.op === 'in') {
    return outcome ? [factAbout('present', tested)] : [factAbout('absent', tested), factAbout('absentOrNull', tested)];
  }
  if (tested && outcome) return [factAbout('present', tested), factAbout('notNull', tested)];
  if (tested) return tested.length > 2 ? [] : [factAbout('absentOrNull', tested)];
  if (node.op === '!_') return factsWhen(node.args, !outcome);
  if (node.op === '&&' || node.op === '||') {
    const each = chainOf(node, node.op).map((operand) => factsWhen(operand, outcome));
    if (outcome === (node.op === '&&')) return each.flat();
    return each.reduce((common, facts) => common.filter((fact) => facts.includes(fact)));
  }
  if (node.op !== '==' && node.op !== '!=') return [];
  const [subject, literal] = node.args[0].op === 'value' ? [node.args[1], node.args[0]] : node.args;
  const isEqual = outcome === (node.op === '==');
  if (typeof literal.args === 'boolean') return factsWhen(subject, isEqual === literal.args);
  const path = literal.args === null && !isEqual ? pathOf(subject) : undefined;
  return path ? [factAbout('notNull', path)] : [];
}

/** A condition as a question and the answer that it wants, so that `a > 1` and `a <= 1` show as opposites. */
export function questionOf(node: Node): { question: string; wanted: boolean } {
  if (node.op === '!_') {
    const { question, wanted } = questionOf(node.args);
    return { question, wanted: !wanted };
  }
  if (node.op === '==' || node.op === '!=') {
    const [subject, literal] = node.args;
    if (typeof literal.args === 'boolean') {
      const { question, wanted } = questionOf(subject);
      return { question, wanted: wanted === (literal.args === (node.op === '==')) };
    }
    return { question: node.args.map(shapeOf).sort().join(' == '), wanted: node.op === '==' };
  }
  if (node.op === '<' || node.op === '>=')
    return { question: node.args.map(shapeOf).join(' < '), wanted: node.op === '<' };
  if (node.op !== '>' && node.op !== '<=') return { question: shapeOf(node), wanted: true };
  return { question: node.args.map(shapeOf).reverse().join(' < '), wanted: node.op === '>' };
}

/** The same text for the same tree, whatever its spacing, brackets and quotes. */
function shapeOf(part: unknown): string {
  if (Array.isArray(part)) return `(${part.map(shapeOf).join()})`;
  if (typeof part === 'object' && part !== null && 'op' in part) {
    const node = part as Node;
    return `${node.op}:${typeof node.args === 'number' ? decimalLiteral(sourceOf(node)) : shapeOf(node.args)}`;
  }
  return typeof part === 'string' ? JSON.stringify(part) : String(part);
}
