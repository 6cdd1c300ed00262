/** From a mix of literals and references to a plan's JSON, or to CEL. Literal text stays text in both. */
import { ExactNumber, type Json } from '../../common/json.ts';
import { MAX_NESTING } from '../../common/limits.ts';
import { celText, type Term, termOf } from './refs.ts';

export const escapeText = (text: string) => text.replaceAll('${', () => '$${');

export const embed = (term: Term) => term.template ?? `\${${term.source}}`;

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
