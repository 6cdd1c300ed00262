/** References, which are proxies that record the path by which they were reached, and their printing as JSON or CEL. */
import { ExactNumber, type Json } from '../../common/json/exact.ts';
import { MAX_NESTING } from '../../common/model/limits.ts';
import type { Ref } from './types.ts';

/** A piece of CEL. */
export interface Term {
  source: string;
  /** A path can be tested with `has()`, and an operation needs brackets inside another. */
  kind: 'path' | 'atom' | 'operation';
  /** The same value as a text template, which reads better where the plan allows one. */
  template?: string;
}

// A registered symbol, so that another copy of the SDK recognises these references.
const TERM = Symbol.for('shiftline.Term');
const IDENTIFIER = /^[A-Za-z][A-Za-z0-9_]*$/;
const INDEX = /^(?:0|[1-9]\d{0,8})$/;
const RESERVED = new Set(
  (
    'as break const continue else false for function if import in let loop namespace null package prototype ' +
    'return true var void while'
  ).split(' '),
);

export function termOf(value: unknown): Term | undefined {
  return typeof value === 'object' && value !== null ? (value as { [TERM]?: Term })[TERM] : undefined;
}

/** A CEL string literal. It is escaped like JSON, except for lone surrogates, which CEL accepts only unescaped. */
export function celText(text: string): string {
  return `"${text.replace(/["\\\p{Cc}]/gu, (character) => JSON.stringify(character).slice(1, -1))}"`;
}

export const operand = ({ source, kind }: Term) => (kind === 'operation' ? `(${source})` : source);

/** `lenient` reads null where the key is missing. */
export function member(holder: Term, key: string, lenient = false): Term {
  const mark = lenient ? '?' : '';
  const isPlain = IDENTIFIER.test(key) && !RESERVED.has(key);
  const access = isPlain ? `.${mark}${key}` : `[${mark}${INDEX.test(key) ? key : celText(key)}]`;
  return { source: operand(holder) + access, kind: 'path' };
}

export const variable = (source: string): Term => ({ source, kind: 'atom' });

export function ref<Value>(term: Term): Ref<Value> {
  const refuse = (attempt: string, remedy: string): never => {
    throw new TypeError(`${term.source} has no value until a pipeline runs, so it cannot be ${attempt}. ${remedy}`);
  };
  return new Proxy({} as Ref<Value>, {
    get(_target, key) {
      if (typeof key === 'string') return ref(member(term, key));
      if (key === Symbol.toPrimitive) {
        return () => refuse('used with JavaScript operators or templates', 'Use text`…`, gt(), plus() and the like.');
      }
      if (key === Symbol.iterator) return refuse('looped over', 'Use .forEach() on the plan, or pass the whole list.');
      return key === TERM ? term : undefined;
    },
    ownKeys: () => refuse('spread', 'Name the fields, or pass the whole object.'),
  });
}

export const escapeText = (text: string) => text.replaceAll('${', () => '$${');

export const embed = (term: Term) => term.template ?? `\${${term.source}}`;

/** Prints a mix of literals and references. Literal text stays text, even if it looks like an expression. */
interface Printer<Printed> {
  term(term: Term): Printed;
  scalar(value: null | boolean | number | string | ExactNumber): Printed;
  list(elements: Printed[]): Printed;
  map(entries: [string, Printed][]): Printed;
}

function print<Printed>(value: unknown, printer: Printer<Printed>, depth = 0): Printed {
  const term = termOf(value);
  if (term) return printer.term(term);
  if (depth > MAX_NESTING) throw new TypeError(`A value nests deeper than ${MAX_NESTING} levels, or contains itself.`);
  if (value === null || value instanceof ExactNumber) return printer.scalar(value);
  if (typeof value === 'string' || typeof value === 'boolean') return printer.scalar(value);
  if (typeof value === 'number' && Number.isFinite(value)) return printer.scalar(value);
  if (typeof value === 'bigint') return printer.scalar(new ExactNumber(String(value)));
  if (Array.isArray(value)) return printer.list(Array.from(value, (element) => print(element, printer, depth + 1)));

  const kind = Object.prototype.toString.call(value).slice('[object '.length, -1);
  if (kind === 'Date') return printer.scalar((value as Date).toISOString());
  if (kind !== 'Object') {
    throw new TypeError(`A plan is JSON, and cannot hold ${Object(value) === value ? `a ${kind}` : String(value)}.`);
  }
  const entries = Object.entries(value as object).filter(([, member]) => member !== undefined);
  return printer.map(entries.map(([key, member]) => [key, print(member, printer, depth + 1)]));
}

const TEMPLATE: Printer<Json> = {
  term: embed,
  scalar: (value) => (typeof value === 'string' ? escapeText(value) : value),
  list: (elements) => elements,
  map: Object.fromEntries,
};

const CEL: Printer<Term> = {
  term: (term) => term,
  scalar(value) {
    // Written out in full, CEL would read it as an integer, which has only 64 bits.
    const isHuge = typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER;
    const source = isHuge ? value.toExponential() : typeof value === 'string' ? celText(value) : String(value);
    return { source, kind: 'atom' };
  },
  list: (elements) => ({ source: `[${elements.map(({ source }) => source).join(', ')}]`, kind: 'atom' }),
  map(entries) {
    const members = entries.map(([key, { source }]) => `${celText(key)}: ${source}`);
    return { source: `{${members.join(', ')}}`, kind: 'atom' };
  },
};

export const toTemplate = (value: unknown): Json => print(value, TEMPLATE);
export const toTerm = (value: unknown): Term => print(value, CEL);
