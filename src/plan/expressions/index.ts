/** Evaluates guards and renders templates. */
import { LRUCache } from 'lru-cache';
import { ExactNumber, isJsonObject, type Json, type JsonObject, stringifyJson } from '../../common/json/exact.ts';
import { Refusal } from '../../common/model/errors.ts';
import { MAX_MESSAGE_BYTES, MAX_NESTING } from '../../common/model/limits.ts';
import { didYouMean, quote } from '../../common/text/suggest.ts';
import { MIB } from '../../common/time/units.ts';
import { getOrAdd } from '../maps.ts';
import { type Budget, Fault, fail } from './budget.ts';
import { asCondition, compileTree, MissingKey } from './compiler.ts';
import { numberText } from './numbers.ts';
import type { Evaluate, Scope } from './scope.ts';
import { parse } from './syntax.ts';
import { guardSource, isTemplated, type Piece, splitTemplate, UNCLOSED } from './template.ts';
import {
  type Duration,
  isMap,
  isNumeric,
  keysOf,
  Optional,
  put,
  Timestamp,
  Type,
  type Value,
  type ValueMap,
} from './values.ts';

export { Budget } from './budget.ts';
export { type Inspection, inspect, type Read } from './inspect.ts';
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

const compile = (source: string) => compileTree(parse(source));

function evaluate(source: string, scope: Scope, budget: Budget): Value {
  const expression = getOrAdd(compiled, source, compile);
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
    const keys = Object.keys(part).sort();
    return `{${keys.map((key) => `${JSON.stringify(key)}:${print(part[key] as Json)}`).join()}}`;
  };
  return typeof value === 'string' ? value : print(value);
}

/** Called with the value of each `${…}`. What it returns is used in that value's place. */
export type Intercept = (source: string, value: Json) => Json;

/** The template with each `${…}` in its strings replaced. The result may share parts with the scope's data. */
export function render(template: Json, scope: Scope, budget: Budget, intercept?: Intercept): Json {
  const output = new Output(budget);
  // The expression that an error message names. Until one is reached, the message names the template.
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
      const pieces = getOrAdd(templates, part, splitTemplate);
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

const STEPS_PER_CONVERSION = 6;

/** Turns the values of one template into JSON, and keeps count of its size. Data is shared, not copied. */
class Output {
  private size = 0;

  constructor(readonly budget: Budget) {}

  /** `size` is a lower bound on the JSON text's bytes, so nothing that would fit is refused. */
  count(size: number): void {
    this.size += size;
    if (this.size > MAX_MESSAGE_BYTES) fail(`its value is larger than ${MAX_MESSAGE_BYTES / MIB} MiB`);
    this.budget.spendOnOutput(size);
  }

  /** `depth` is the number of lists and maps around the value. */
  toJson(value: Value, depth: number): Json {
    if (typeof value !== 'object' || value === null) {
      this.count(typeof value === 'string' ? value.length + 2 : 1);
      if (typeof value !== 'bigint') return value;
      return Number.isSafeInteger(Number(value)) ? Number(value) : new ExactNumber(String(value));
    }
    if (Array.isArray(value)) return this.listToJson(value, this.inside(depth));
    if (isMap(value)) return this.mapToJson(value, this.inside(depth));
    if (value instanceof ExactNumber) {
      this.count(value.text.length);
      return value;
    }
    if (value instanceof Optional) return this.toJson(value.value ?? null, depth);
    this.budget.spend(value instanceof Timestamp ? 30 : 4);
    return this.toJson(value instanceof Type ? value.name : String(value satisfies Timestamp | Duration), depth);
  }

  private inside(depth: number): number {
    if (depth >= MAX_NESTING) fail(`its value nests deeper than ${MAX_NESTING} levels`);
    return depth + 1;
  }

  private listToJson(list: Value[], depth: number): Json {
    this.budget.spend(1 + list.length / 2);
    this.count(1 + list.length);
    let converted = list;
    for (let index = 0; index < list.length; index += 1) {
      const json = this.toJson(list[index] as Value, depth);
      if (json === list[index]) continue;
      this.budget.spend(STEPS_PER_CONVERSION);
      if (converted === list) converted = list.slice();
      converted[index] = json;
    }
    return converted as Json;
  }

  private mapToJson(map: ValueMap, depth: number): Json {
    let converted = map;
    this.budget.spend(1);
    this.count(1);
    for (const key of keysOf(map, this.budget)) {
      this.count(key.length + 4);
      const json = this.toJson(map[key] as Value, depth);
      if (json === map[key]) continue;
      this.budget.spend(STEPS_PER_CONVERSION);
      if (converted === map) converted = { ...map };
      put(converted, key, json);
    }
    return converted as Json;
  }
}
