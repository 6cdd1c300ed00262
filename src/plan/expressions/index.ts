import { LRUCache } from 'lru-cache';
import { Refusal } from '../../common/errors.ts';
import { isJsonObject, type Json, type JsonObject, stringifyJson } from '../../common/json.ts';
import { didYouMean, quote } from '../../common/suggest.ts';
import { type Budget, Fault, fail } from './budget.ts';
import { compileTree, MissingKey } from './compiler.ts';
import { asCondition } from './logic.ts';
import { numberText } from './numbers.ts';
import { Output } from './output.ts';
import type { Evaluate, Scope } from './scope.ts';
import { parse } from './syntax.ts';
import { guardSource, isTemplated, type Piece, splitTemplate, UNCLOSED } from './template.ts';
import { isNumeric, put, type Value } from './values.ts';

export { Budget } from './budget.ts';
export { type Inspection, inspect } from './inspect.ts';
export type { Read } from './reads.ts';
export type { Scope } from './scope.ts';
export { expressionsIn, guardSource } from './template.ts';

const STEPS_TO_COMPILE_A_CHARACTER = 12;
const CACHE_BOUNDS = {
  max: 20_000,
  maxSize: 1_000_000,
  sizeCalculation: (_value: unknown, source: string) => source.length + 1,
};

const compiled = new LRUCache<string, { evaluate: Evaluate; steps: number }>(CACHE_BOUNDS);
const templates = new LRUCache<string, Piece[]>(CACHE_BOUNDS);

function cached<Entry extends object>(
  cache: LRUCache<string, Entry>,
  key: string,
  make: (key: string) => Entry,
): Entry {
  let entry = cache.get(key);
  if (entry === undefined) {
    entry = make(key);
    cache.set(key, entry);
  }
  return entry;
}

const compile = (source: string) => compileTree(parse(source));

function evaluate(source: string, scope: Scope, budget: Budget): Value {
  const expression = cached(compiled, source, compile);
  budget.spendOnce(source, source.length * STEPS_TO_COMPILE_A_CHARACTER);
  budget.spend(expression.steps + 2);
  return expression.evaluate({ scope, budget, locals: [] });
}

function refusal(error: unknown, expression: string): unknown {
  if (!(error instanceof Fault)) return error;
  const hint = error instanceof MissingKey ? didYouMean(error.key, Object.keys(error.record)) : '';
  const message = `The expression ${quote(expression)} failed: ${error.reason}.${hint}`;
  return new Refusal('EXPRESSION_FAILED', message, { expression });
}

/** Whether a `when` guard holds. */
export function holds(guard: string, scope: Scope, budget: Budget): boolean {
  try {
    return asCondition(evaluate(guardSource(guard), scope, budget));
  } catch (error) {
    throw refusal(error, guard);
  }
}

/** One text for each value, however its numbers are spelt and its members ordered. Call it from an `Intercept`. */
export function keyText(value: Json, budget: Budget): string {
  const print = (part: Json): string => {
    if (isNumeric(part)) return numberText(part, budget);
    if (Array.isArray(part)) return `[${part.map(print).join()}]`;
    if (!isJsonObject(part)) return JSON.stringify(part);
    return `{${Object.keys(part)
      .sort()
      .map((key) => `${JSON.stringify(key)}:${print(part[key] as Json)}`)
      .join()}}`;
  };
  return typeof value === 'string' ? value : print(value);
}

/** Sees the value of each `${…}`, and gives what is to stand for it. */
export type Intercept = (source: string, value: Json) => Json;

/** The template with each `${…}` in its strings replaced. The result may share parts with the scope's data. */
export function render(template: Json, scope: Scope, budget: Budget, intercept?: Intercept): Json {
  const output = new Output(budget);
  // What a failure is blamed on: the latest expression, or the template if it has not reached one.
  let current: string | undefined;

  const jsonOf = (piece: Exclude<Piece, string>, depth: number): Json => {
    current = piece.source;
    if (!piece.isClosed) fail(UNCLOSED);
    const value = output.toJson(evaluate(piece.source, scope, budget), depth);
    return intercept ? intercept(piece.source, value) : value;
  };
  const textOf = (piece: Piece): string => {
    const value = typeof piece === 'string' ? output.toJson(piece, 0) : jsonOf(piece, 0);
    const text = typeof value === 'string' ? value : stringifyJson(value);
    budget.spend(typeof value === 'string' ? 1 + text.length / 16 : 8 + text.length / 2);
    return text;
  };
  const fill = (part: Json, depth: number): Json => {
    budget.spend(1);
    if (typeof part === 'string' && isTemplated(part)) {
      const pieces = cached(templates, part, splitTemplate);
      const [first] = pieces;
      return pieces.length === 1 && typeof first === 'object' ? jsonOf(first, depth) : pieces.map(textOf).join('');
    }
    if (Array.isArray(part)) return part.map((element) => fill(element, depth + 1));
    if (!isJsonObject(part)) return output.toJson(part, depth);
    const filled: JsonObject = {};
    for (const key of Object.keys(part)) {
      budget.spend(1);
      output.count(key.length + 4);
      put(filled, key, fill(part[key] as Json, depth + 1));
    }
    return filled;
  };

  try {
    return fill(template, 0);
  } catch (error) {
    throw refusal(error, current ?? stringifyJson(template).slice(0, 200));
  }
}
