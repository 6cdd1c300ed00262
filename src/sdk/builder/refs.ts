/** References at run time: proxies that remember the path by which they were reached. */
import type { Ref } from './types.ts';

/** A piece of CEL. */
export interface Term {
  source: string;
  /** A path can be tested with `has()`, and an operation needs brackets inside another. */
  kind: 'path' | 'atom' | 'operation';
  /** A more readable spelling, for where a template may stand. */
  template?: string;
}

// Shared between copies of the SDK.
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

/** As JSON writes it, but for lone surrogates, which CEL takes only unescaped. */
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
