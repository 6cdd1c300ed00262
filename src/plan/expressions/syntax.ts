/** cel-js parses. Its evaluator is not used: it cannot be metered, and wants the data converted first. */
import { type ASTNode, Environment, ParseError } from '@marcbachmann/cel-js';
import { fail } from './budget.ts';

export type Node = ASTNode;
export type Access = Extract<Node, { op: '.' | '.?' | '[]' | '[?]' }>;

const MAX_SOURCE_LENGTH = 10_000;

const parser = new Environment({ enableOptionalTypes: true, limits: { maxAstNodes: 1500, maxDepth: 64 } });

export const TYPE_NAMES = new Set(['int', 'uint', 'double', 'string', 'bool', 'list', 'map', 'null_type', 'type']);
export const LOOPS = ['all', 'exists', 'exists_one', 'filter', 'map'] as const;

export function parse(source: string): Node {
  if (source.trim() === '') fail('it is empty');
  if (source.length > MAX_SOURCE_LENGTH) fail(`it is longer than ${MAX_SOURCE_LENGTH} characters`);
  try {
    return parser.parse(source).ast;
  } catch (error) {
    if (error instanceof RangeError) fail('it nests too deeply');
    if (!(error instanceof ParseError)) throw error;
    const place = error.range ? ` at character ${error.range.start + 1}` : '';
    return fail(`it does not parse${place} (${error.summary})`);
  }
}

export function isAccess(node: Node): node is Access {
  return node.op === '.' || node.op === '[]' || isOptionalAccess(node);
}

export function isOptionalAccess(node: Node): boolean {
  return node.op === '.?' || node.op === '[?]';
}

/** The function's name in `f(a)` or `a.f()`; undefined for any other node. */
export function calledName(node: Node): string | undefined {
  return node.op === 'call' || node.op === 'rcall' ? node.args[0] : undefined;
}

/** The key of `a.b`, `a['b']` or `a[0]`; undefined when it is computed. */
export function literalKey(node: Access): string | undefined {
  const key = node.args[1];
  if (typeof key === 'string') return key;
  // The parser rounds a literal with a point or an exponent, so such a key counts as computed.
  return key.op === 'value' && typeof key.args !== 'number' ? String(key.args) : undefined;
}

export interface Binding {
  kind: (typeof LOOPS)[number] | 'bind';
  variable: string;
  /** The list to loop over, or the value that `cel.bind` names. */
  subject: Node;
  /** The arguments in which the variable is known. */
  body: Node[];
}

/** The node as a macro that introduces a variable, if it is one. */
export function asBinding(node: Node): Binding | undefined {
  if (node.op !== 'rcall') return undefined;
  const [name, receiver, [variable, ...rest]] = node.args;
  if (name === 'bind' && receiver.op === 'id' && receiver.args === 'cel') {
    const [subject, ...body] = rest;
    if (variable?.op !== 'id' || !subject || body.length !== 1) fail('write cel.bind(name, value, expression)');
    return { kind: 'bind', variable: variable.args, subject, body };
  }
  const kind = LOOPS.find((loop) => loop === name);
  if (!kind) return undefined;
  if (variable?.op !== 'id' || !(rest.length === 1 || (kind === 'map' && rest.length === 2))) {
    fail(`write list.${kind}(name, expression)`);
  }
  return { kind, variable: variable.args, subject: receiver, body: rest };
}

/** The variable and keys of a node that is nothing but a written-out path. */
export function pathOf(node: Node): string[] | undefined {
  if (node.op === 'id') return [node.args];
  if (!isAccess(node)) return undefined;
  const key = literalKey(node);
  const base = key === undefined ? undefined : pathOf(node.args[0]);
  return base && [...base, key as string];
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

export function operandsOf(node: Node): Node[] {
  switch (node.op) {
    case 'value':
    case 'id':
      return [];
    case '.':
    case '.?':
      return [node.args[0]];
    case '!_':
    case '-_':
      return [node.args];
    case 'call':
      return node.args[1];
    case 'rcall':
      return [node.args[1], ...node.args[2]];
    case 'map':
      return node.args.flat();
    default:
      return node.args;
  }
}

export function sourceOf(node: Node): string {
  return node.input.slice(node.start, node.end);
}

export function textOf(node: Node): string {
  const text = sourceOf(node);
  return text.length > 100 ? `${text.slice(0, 100)}…` : text;
}
