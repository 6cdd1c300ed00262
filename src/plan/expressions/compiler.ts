/** Compiles a CEL syntax tree into closures that charge their work to a budget. */
import { own } from '../../common/json/exact.ts';
import { closestName, quote } from '../../common/text/suggest.ts';
import { Fault, fail } from './budget.ts';
import { FUNCTIONS } from './functions.ts';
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
import { type OriginOf, originsIn } from './time-paths.ts';
import { describeType, isMap, keysOf, Optional, put, Type, type Value, type ValueMap } from './values.ts';

/** A missing param or result. It keeps the record, so that "did you mean" is worked out only if it is reported. */
export class MissingKey extends Fault {
  constructor(
    reason: string,
    readonly key: string,
    readonly record: ValueMap,
  ) {
    super(reason);
  }
}

/** `steps` is the fixed cost of the tree's nodes. Loops and functions charge for their own work as they run. */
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
  private readonly locals: string[] = [];

  constructor(readonly originOf: (operator: Node) => OriginOf) {}

  compile(node: Node): Evaluate {
    this.steps += 1;
    if (isAccess(node)) return this.access(node);
    const macro = asBinding(node);
    if (macro) return this.binding(macro);
    if (node.op === 'call' && node.args[0] === 'has') return this.has(node.args[1]);

    const operands = operandsOf(node).map((operand) => this.compile(operand));
    const [first, second, third] = operands as [Evaluate, Evaluate, Evaluate];
    switch (node.op) {
      case 'value': {
        const value = literal(node);
        return () => value;
      }
      case 'id':
        return this.variable(node.args);
      case 'call':
      case 'rcall':
        this.steps += 3;
        return call(node.args[0], operands);
      case 'list':
        this.steps += 6;
        return (run) => operands.map((element) => element(run));
      case 'map':
        // A computed key costs more, because V8 must make a new hidden class for the object.
        this.steps += node.args.reduce((sum, [key]) => sum + (key.op === 'value' ? 4 : 24), 6);
        return (run) => mapOf(operands, run);
      case '?:':
        return (run) => (asCondition(first(run)) ? second(run) : third(run));
      case '||':
      case '&&':
        return compileLogical(node.op, operands);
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

  private variable(name: string): Evaluate {
    const slot = this.locals.lastIndexOf(name);
    if (slot >= 0) return (run) => run.locals[slot] as Value;
    if (TYPE_NAMES.has(name)) return () => new Type(name === 'uint' ? 'int' : name);
    const advice = `write params.${name} or results.${name} for data, or '${name}' for text`;
    return own(VARIABLES, name) ?? unknown('variable', name, Object.keys(VARIABLES), advice);
  }

  private key({ args: [, key] }: Access): Evaluate {
    return typeof key === 'string' ? () => key : this.compile(key);
  }

  private access(node: Access): Evaluate {
    if (isOptionalAccess(node)) {
      const find = this.find(node);
      this.steps += 3;
      return (run) => new Optional(find(run));
    }
    if (this.isInOptionalErrorField(node)) {
      const find = this.find(node, this.variable('error'));
      return (run) => find(run) ?? null;
    }
    const [base] = node.args;
    const [container, key] = [this.compile(base), this.key(node)];
    const variable = base.op === 'id' && !this.locals.includes(base.args) ? base.args : undefined;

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
  private isInOptionalErrorField(node: Node): boolean {
    if (!isAccess(node) || isOptionalAccess(node)) return false;
    const [base] = node.args;
    return this.isError(base)
      ? OPTIONAL_ERROR_FIELDS.includes(literalKey(node) ?? '')
      : this.isInOptionalErrorField(base);
  }

  private isError(node: Node): boolean {
    return node.op === 'id' && node.args === 'error' && !this.locals.includes('error');
  }

  private has([path, ...extra]: Node[]): Evaluate {
    if (!path || !isAccess(path) || extra.length > 0) return fail('has() takes one path, such as has(params.name)');
    const find = this.find(path);
    return (run) => (find(run) ?? null) !== null;
  }

  /** Like an access, but anything missing on the way just gives undefined. */
  private find(node: Node, error: Find = (run) => run.scope.error): Find {
    if (this.isError(node)) return error;
    if (!isAccess(node)) return this.compile(node);
    this.steps += 1;
    const [container, key] = [this.find(node.args[0], error), this.key(node)];
    return (run) => lookUp(container(run), key, run);
  }

  private binding({ kind, variable, subject, body }: Binding): Evaluate {
    const source = this.compile(subject);
    const outerSteps = this.steps;
    const slot = this.locals.push(variable) - 1;
    const parts = body.map((part) => this.compile(part));
    this.locals.pop();
    const bodySteps = this.steps - outerSteps;
    this.steps = outerSteps;
    return compileMacro(kind, slot, source, parts, bodySteps);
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
  if (operands.length < builtin.minArguments) fail(`${name}() is given too few arguments`);
  if (operands.length > builtin.maxArguments) fail(`${name}() is given too many arguments`);
  return (run) => {
    const values = operands.map((operand) => operand(run));
    try {
      return builtin.run(run.budget, ...values);
    } catch (error) {
      throw error instanceof Fault && !error.isFinal ? new Fault(`in ${name}(), ${error.reason}`) : error;
    }
  };
}

const STEPS_PER_CAUGHT_FAULT = 150;

export function asCondition(value: Value): boolean {
  return typeof value === 'boolean' ? value : fail(`a condition must be true or false, not ${describeType(value)}`);
}

/**
 * Stops at the first case that comes out as `decisive`: true for `||` and `exists`, false for `&&` and `all`. As in
 * CEL, such a case makes the failure of any other irrelevant.
 */
function shortCircuit<Case>(
  decisive: boolean,
  cases: Case[],
  test: (each: Case, run: Run) => Value,
  run: Run,
): boolean {
  let fault: Fault | undefined;
  for (const each of cases) {
    try {
      if (asCondition(test(each, run)) === decisive) return decisive;
    } catch (error) {
      if (!(error instanceof Fault) || error.isFinal) throw error;
      run.budget.spend(STEPS_PER_CAUGHT_FAULT);
      fault ??= error;
    }
  }
  if (fault) throw fault;
  return !decisive;
}

function compileLogical(operator: '||' | '&&', operands: Evaluate[]): Evaluate {
  const test = (operand: Evaluate, run: Run) => operand(run);
  return (run) => shortCircuit(operator === '||', operands, test, run);
}

/** `steps` is the cost of the body's own nodes, paid for each element. */
function compileMacro(
  kind: Binding['kind'],
  slot: number,
  subject: Evaluate,
  body: Evaluate[],
  steps: number,
): Evaluate {
  const [first, second] = body as [Evaluate, Evaluate?];
  const enter = (run: Run, value: Value) => {
    run.budget.spend(steps + 1);
    run.locals[slot] = value;
    return run;
  };
  if (kind === 'bind') return (run) => first(enter(run, subject(run)));

  const elements = (run: Run): Value[] => {
    const value = subject(run);
    run.budget.spend(6);
    if (Array.isArray(value)) return value;
    return isMap(value)
      ? keysOf(value, run.budget)
      : fail(`${kind}() needs a list or a map, not ${describeType(value)}`);
  };
  const matching = (run: Run) => elements(run).filter((element) => asCondition(first(enter(run, element))));
  if (kind === 'filter') return matching;
  if (kind === 'exists_one') return (run) => matching(run).length === 1;
  if (kind === 'map' && second) return (run) => matching(run).map((element) => second(enter(run, element)));
  if (kind === 'map') return (run) => elements(run).map((element) => first(enter(run, element)));
  const test = (element: Value, run: Run) => first(enter(run, element));
  return (run) => shortCircuit(kind === 'exists', elements(run), test, run);
}
