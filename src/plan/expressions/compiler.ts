import { own } from '../../common/json.ts';
import { closestName, quote } from '../../common/suggest.ts';
import { Fault, fail } from './budget.ts';
import { FUNCTIONS } from './functions.ts';
import { asCondition, binding, connective } from './logic.ts';
import { checkedInt, decimalLiteral } from './numbers.ts';
import { BINARY_OPERATORS, mapKey, member, negate } from './operators.ts';
import { type Evaluate, OPTIONAL_ERROR_FIELDS, type Run, VARIABLES } from './scope.ts';
import {
  type Access,
  asBinding,
  type Binding,
  isAccess,
  isOptionalAccess,
  LOOPS,
  literalKey,
  type Node,
  operandsOf,
  sourceOf,
  TYPE_NAMES,
  textOf,
} from './syntax.ts';
import { type OriginOf, originsIn } from './text-operands.ts';
import { describeType, isMap, Optional, put, Type, type Value, type ValueMap } from './values.ts';

/** A param or result that is not there. The likely name is sought only if the fault is reported. */
export class MissingKey extends Fault {
  constructor(
    reason: string,
    readonly key: string,
    readonly record: ValueMap,
  ) {
    super(reason);
  }
}

/** Turns a syntax tree into closures. `steps` is what its nodes cost; loops and functions pay for the rest. */
export function compileTree(root: Node): { evaluate: Evaluate; steps: number } {
  const compiler = new Compiler(originsIn(root));
  return { evaluate: compiler.compile(root), steps: compiler.steps };
}

function unknown(kind: string, name: string, known: string[], advice: string): never {
  const closest = closestName(name, known);
  return fail(`there is no ${kind} ${quote(name)}; ${closest ? `you may mean ${quote(closest)}` : advice}`);
}

type Find = (run: Run) => Value | undefined;

class Compiler {
  steps = 0;
  readonly #locals: string[] = [];

  constructor(readonly originOf: (operator: Node) => OriginOf) {}

  compile(node: Node): Evaluate {
    this.steps += 1;
    if (isAccess(node)) return this.#access(node);
    const macro = asBinding(node);
    if (macro) return this.#binding(macro);
    if (node.op === 'call' && node.args[0] === 'has') return this.#has(node.args[1]);

    const operands = operandsOf(node).map((operand) => this.compile(operand));
    const [first, second, third] = operands as [Evaluate, Evaluate, Evaluate];
    switch (node.op) {
      case 'value': {
        const value = literal(node);
        return () => value;
      }
      case 'id':
        return this.#variable(node.args);
      case 'call':
      case 'rcall':
        this.steps += 3;
        return call(node.args[0], operands);
      case 'list':
        this.steps += 6;
        return (run) => operands.map((element) => element(run));
      case 'map':
        // A computed key gives the object a shape of its own.
        this.steps += node.args.reduce((sum, [key]) => sum + (key.op === 'value' ? 4 : 24), 6);
        return (run) => mapOf(operands, run);
      case '?:':
        return (run) => (asCondition(first(run)) ? second(run) : third(run));
      case '||':
      case '&&':
        return connective(node.op, operands);
      case '!_':
        return (run) => !asCondition(first(run));
      case '-_':
        return (run) => negate(first(run), run.budget);
      default: {
        const operator = BINARY_OPERATORS[node.op];
        const originOf = this.originOf(node);
        return (run) => operator(first(run), second(run), run, originOf);
      }
    }
  }

  #variable(name: string): Evaluate {
    const slot = this.#locals.lastIndexOf(name);
    if (slot >= 0) return (run) => run.locals[slot] as Value;
    if (TYPE_NAMES.has(name)) return () => new Type(name === 'uint' ? 'int' : name);
    const advice = `write params.${name} or results.${name} for data, or '${name}' for text`;
    return own(VARIABLES, name) ?? unknown('variable', name, Object.keys(VARIABLES), advice);
  }

  #key({ args: [, key] }: Access): Evaluate {
    return typeof key === 'string' ? () => key : this.compile(key);
  }

  #access(node: Access): Evaluate {
    if (isOptionalAccess(node)) {
      const find = this.#find(node);
      this.steps += 3;
      return (run) => new Optional(find(run));
    }
    if (this.#isInOptionalErrorField(node)) {
      const find = this.#find(node, this.#variable('error'));
      return (run) => find(run) ?? null;
    }
    const [base] = node.args;
    const [container, key] = [this.compile(base), this.#key(node)];
    const variable = base.op === 'id' && !this.#locals.includes(base.args) ? base.args : undefined;

    if (variable === 'visits') {
      return (run) => BigInt(Number(member(container(run), key(run), run.budget) ?? 0));
    }
    return (run) => {
      const holder = container(run);
      const value = lookUp(holder, key, run);
      if (holder instanceof Optional) return new Optional(value);
      if (value !== undefined) return value;
      if (Array.isArray(holder)) fail(`${textOf(node)} is not in the list`);
      if (!isMap(holder)) fail(`${textOf(base)} is ${describeType(holder)}, so there is no ${textOf(node)}`);
      const reason = `${textOf(node)} is missing; supply it, or test for it with has()`;
      // Deeper keys are data, and stay out of messages.
      const isNamed = node.op === '.' && (variable === 'params' || variable === 'results');
      throw isNamed ? new MissingKey(reason, node.args[1], holder) : new Fault(reason);
    };
  }

  /** An error need not have these fields, and a guard that asks about them must not leave the pipeline stuck. */
  #isInOptionalErrorField(node: Node): boolean {
    if (!isAccess(node) || isOptionalAccess(node)) return false;
    const [base] = node.args;
    return this.#isError(base)
      ? OPTIONAL_ERROR_FIELDS.includes(literalKey(node) ?? '')
      : this.#isInOptionalErrorField(base);
  }

  #isError(node: Node): boolean {
    return node.op === 'id' && node.args === 'error' && !this.#locals.includes('error');
  }

  #has([path, ...extra]: Node[]): Evaluate {
    if (!path || !isAccess(path) || extra.length > 0) return fail('has() takes one path, such as has(params.name)');
    const find = this.#find(path);
    return (run) => (find(run) ?? null) !== null;
  }

  /** Like an access, but anything missing on the way just gives undefined. */
  #find(node: Node, error: Find = (run) => run.scope.error): Find {
    if (this.#isError(node)) return error;
    if (!isAccess(node)) return this.compile(node);
    this.steps += 1;
    const [container, key] = [this.#find(node.args[0], error), this.#key(node)];
    return (run) => lookUp(container(run), key, run);
  }

  #binding({ kind, variable, subject, body }: Binding): Evaluate {
    const source = this.compile(subject);
    const outerSteps = this.steps;
    const slot = this.#locals.push(variable) - 1;
    const parts = body.map((part) => this.compile(part));
    this.#locals.pop();
    const bodySteps = this.steps - outerSteps;
    this.steps = outerSteps;
    return binding(kind, slot, source, parts, bodySteps);
  }
}

function lookUp(holder: Value | undefined, key: Evaluate, run: Run): Value | undefined {
  const container = holder instanceof Optional ? holder.value : holder;
  return container === undefined ? undefined : member(container, key(run), run.budget);
}

function literal(node: Extract<Node, { op: 'value' }>): Value {
  const value = node.args;
  if (value instanceof Uint8Array) return fail('JSON has no bytes; use a string');
  if (typeof value === 'bigint') return checkedInt(value);
  if (typeof value === 'number') return decimalLiteral(sourceOf(node));
  return typeof value === 'object' && value !== null ? value.value : value;
}

function mapOf(keysAndValues: Evaluate[], run: Run): ValueMap {
  const map: ValueMap = {};
  for (let at = 0; at < keysAndValues.length; at += 2) {
    const [key, value] = [keysAndValues[at], keysAndValues[at + 1]] as [Evaluate, Evaluate];
    const name = mapKey(key(run), run.budget);
    if (Object.hasOwn(map, name)) fail('a map has the same key twice');
    put(map, name, value(run));
  }
  return map;
}

function call(name: string, operands: Evaluate[]): Evaluate {
  const names = [...Object.keys(FUNCTIONS), ...LOOPS, 'has'];
  const builtin = own(FUNCTIONS, name) ?? unknown('function', name, names, `there are ${names.join(', ')}`);
  if (operands.length < builtin.fewest || operands.length > builtin.most) {
    fail(`${name}() is given too ${operands.length < builtin.fewest ? 'few' : 'many'} arguments`);
  }
  return (run) => {
    const values = operands.map((operand) => operand(run));
    try {
      return builtin.run(run.budget, ...values);
    } catch (error) {
      throw error instanceof Fault && !error.isFinal ? new Fault(`in ${name}(), ${error.reason}`) : error;
    }
  };
}
