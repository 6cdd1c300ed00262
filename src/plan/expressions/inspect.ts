/** Static analysis of an expression: what it reads and, as a condition, what its outcome proves about the data. */
import { Budget, Fault, fail } from './budget.ts';
import { compileTree } from './compiler.ts';
import { FUNCTIONS } from './functions.ts';
import { decimalLiteral } from './numbers.ts';
import {
  asBinding,
  calledName,
  chainOf,
  isAccess,
  isOptionalAccess,
  type Node,
  operandsOf,
  parse,
  pathOf,
  sourceOf,
  TYPE_NAMES,
} from './syntax.ts';

/** What can be told about an expression without any data. */
export interface Inspection {
  /** Why it can never be evaluated, as a phrase. */
  problem?: string;
  reads: Read[];
  /** Set if the whole expression is a path, such as `params.card`. */
  barePath?: string[];
  /** The facts that are known if it is true, and if it is false. */
  ifTrue: Fact[];
  ifFalse: Fact[];
  /**
   * A normal form of the condition, which holds when `question` evaluates to `wanted`. Two guards with the same
   * `question` are equal or, if `wanted` differs, opposites.
   */
  question: string;
  wanted: boolean;
}

/** `budget` pays for trying out the patterns, times and durations that are written in the source. */
export function inspect(source: string, budget = new Budget()): Inspection {
  try {
    const tree = parse(source);
    compileTree(tree);
    tryLiterals(tree, budget);
    return {
      reads: readsIn(tree),
      barePath: pathOf(tree),
      ifTrue: factsWhen(tree, true),
      ifFalse: factsWhen(tree, false),
      ...questionOf(tree),
    };
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
    return { problem: error.reason, reads: [], ifTrue: [], ifFalse: [], question: source, wanted: true };
  }
}

function tryLiterals(node: Node, budget: Budget): void {
  const operands = operandsOf(node);
  for (const operand of operands) tryLiterals(operand, budget);
  const name = calledName(node);
  const last = operands.at(-1);
  if (last?.op !== 'value' || typeof last.args !== 'string') return;
  try {
    if (name === 'matches') FUNCTIONS.matches?.run(budget, '', last.args);
    else if (name === 'duration' || name === 'timestamp') FUNCTIONS[name]?.run(budget, last.args);
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
    if (!error.isFinal) fail(`in ${name}(), ${error.reason}`);
  }
}

/** One use of a variable. */
export interface Read {
  /** The variable and its keys, as far as they are written out: `params.a[index].b` is `['params', 'a']`. */
  path: string[];
  /** The param or result may be absent: the read is a test like `has()`, or stands behind one. */
  isGuarded: boolean;
  /** It looks inside the param or result, and so fails if that is null. */
  needsContent: boolean;
}

interface Place {
  locals: readonly string[];
  /** What the conditions around this place prove. */
  known: readonly ReadonlySet<Fact>[];
}

function readsIn(root: Node): Read[] {
  const reads: Read[] = [];
  const visit = (node: Node, place: Place, isTest = false): void => {
    const tested = testedPath(node);
    const path = tested ?? pathOf(node);
    if (path) {
      if (place.locals.includes(path[0] as string) || TYPE_NAMES.has(path[0] as string)) return;
      const knows = (kind: 'present' | 'notNull') => place.known.some((facts) => facts.has(factAbout(kind, path)));
      const isLenient = isTest || tested !== undefined || isOptionalPath(node);
      const needsContent = !isLenient && path.length > 2 && !knows('notNull');
      reads.push({ path, isGuarded: isLenient || knows('present'), needsContent });
      return;
    }
    const knowing = (facts: Fact[]) => ({ ...place, known: [...place.known, new Set(facts)] });
    const macro = asBinding(node);
    if (macro) {
      visit(macro.subject, place);
      for (const part of macro.body) visit(part, { ...place, locals: [...place.locals, macro.variable] });
    } else if (node.op === '&&' || node.op === '||') {
      // In CEL, an operand that decides the outcome hides another's failure, so `has()` guards reads on both sides of
      // it.
      const inside = knowing(factsWhen(node, node.op === '&&'));
      for (const operand of chainOf(node, node.op)) visit(operand, inside);
    } else if (node.op === '?:') {
      const [condition, then, otherwise] = node.args;
      visit(condition, place);
      visit(then, knowing(factsWhen(condition, true)));
      visit(otherwise, knowing(factsWhen(condition, false)));
    } else {
      const isHas = node.op === 'call' && node.args[0] === 'has';
      for (const [position, operand] of operandsOf(node).entries()) {
        visit(operand, place, isHas || (isTest && isAccess(node) && position === 0));
      }
    }
  };
  visit(root, { locals: [], known: [] });
  return reads;
}

/** Something known about a param or a result, such as `present params.total`. */
export type Fact = `${FactKind} ${string}`;
type FactKind = 'present' | 'absent' | 'notNull' | 'absentOrNull';

export function factAbout(kind: FactKind, path: readonly string[]): Fact {
  return `${kind} ${path[0]}.${path[1]}`;
}

/** The path whose presence the node asks about: `has(a.b)`, `'b' in a` or `a.?b.hasValue()`. */
function testedPath(node: Node): string[] | undefined {
  if (node.op === 'call' && node.args[0] === 'has') return node.args[1][0] && pathOf(node.args[1][0]);
  if (node.op === 'rcall' && node.args[0] === 'hasValue' && isOptionalPath(node.args[1])) return pathOf(node.args[1]);
  if (node.op !== 'in' || node.args[0].op !== 'value' || node.args[1].op !== 'id') return undefined;
  return [node.args[1].args, String(node.args[0].args)];
}

/** Whether the path has a `.?` in it, so that a missing key is no error. */
function isOptionalPath(node: Node): boolean {
  return isAccess(node) && (isOptionalAccess(node) || isOptionalPath(node.args[0]));
}

function factsWhen(node: Node, outcome: boolean): Fact[] {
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

/** Normalizes a condition, so that `a > 1` and `a <= 1` have the same `question` and differ in `wanted`. */
function questionOf(node: Node): { question: string; wanted: boolean } {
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
