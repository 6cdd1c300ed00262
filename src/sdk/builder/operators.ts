/** Operators for values that are known only once a pipeline runs. Their arithmetic is decimal. */
import { celText, escapeText, operand, ref, type Term, termOf, toTerm } from './expressions.ts';
import type { Expr, Input, Ref, Resolved } from './types.ts';

type Scalar = string | number | boolean;
/** Anything but a value that may be missing. */
type Present = Scalar | bigint | object | null;

const operation = <Value>(source: string) => ref<Value>({ source, kind: 'operation' });
const inner = (value: unknown) => operand(toTerm(value));
const joinedBy = <Value>(operator: string, values: unknown[]) =>
  operation<Value>(values.map(inner).join(` ${operator} `));
const call = <Value>(name: string, ...values: unknown[]) =>
  ref<Value>({ source: `${name}(${values.map((value) => toTerm(value).source).join(', ')})`, kind: 'atom' });

const equality =
  (operator: string) =>
  <Value extends Present>(left: Expr<Value>, right: NoInfer<Input<Value>>): Expr<boolean> =>
    joinedBy(operator, [left, right]);

const ordering =
  (operator: string) =>
  <Value extends number | string>(left: Expr<Value>, right: Input<Value extends number ? number : string>) =>
    joinedBy(operator, [left, right]) as Expr<boolean>;

const arithmetic =
  (operator: string) =>
  (first: Input<number>, ...rest: Input<number>[]): Expr<number> =>
    joinedBy(operator, [first, ...rest]);

const ofNumber =
  (name: string) =>
  (value: Input<number>): Expr<number> =>
    call(name, value);

const ofNumbers =
  (name: string) =>
  (list: Input<readonly number[]>): Expr<number> =>
    call(name, list);

const connective =
  (operator: string) =>
  (first: Expr<boolean>, ...rest: Expr<boolean>[]): Expr<boolean> =>
    joinedBy(operator, [first, ...rest]);

export const eq = equality('==');
export const ne = equality('!=');
export const gt = ordering('>');
export const gte = ordering('>=');
export const lt = ordering('<');
export const lte = ordering('<=');
export const plus = arithmetic('+');
export const minus = arithmetic('-');
export const times = arithmetic('*');
export const floor = ofNumber('floor');
export const ceil = ofNumber('ceil');
export const abs = ofNumber('abs');
export const min = ofNumbers('min');
export const max = ofNumbers('max');
export const sum = ofNumbers('sum');
export const and = connective('&&');
export const or = connective('||');

/** As in JavaScript, 7 by 2 is 3.5. */
export function dividedBy(dividend: Input<number>, divisor: Input<number>): Expr<number> {
  return operation(`double(${toTerm(dividend).source}) / ${inner(divisor)}`);
}

/** To a whole number, or to `places` after the point. A half goes away from zero. */
export function round(value: Input<number>, places?: Input<number>): Expr<number> {
  return places === undefined ? call('round', value) : call('round', value, places);
}

export function not(condition: Expr<boolean>): Expr<boolean> {
  return operation(`!${inner(condition)}`);
}

export function isIn<Value extends Present>(value: Expr<Value>, list: NoInfer<Input<readonly Value[]>>): Expr<boolean> {
  return joinedBy('in', [value, list]);
}

export function size(value: Expr<string | object>): Expr<number> {
  return call('size', value);
}

/** An element or a member, by a computed index or key. */
export function at<Element>(list: Expr<readonly Element[]>, index: Input<number>): Ref<Element>;
export function at<Value extends object, Key extends keyof Value>(
  map: Expr<Value>,
  key: Key | Expr<Key>,
): Ref<Value[Key]>;
export function at(holder: unknown, key: unknown): unknown {
  return ref({ source: `${inner(holder)}[${toTerm(key).source}]`, kind: 'path' });
}

/** Whether the value is neither missing nor null. */
export function exists(value: Expr<unknown>): Expr<boolean> {
  const term = toTerm(value);
  return term.kind === 'path' ? call('has', value) : operation(`${operand(term)} != null`);
}

export function ifElse<Yes, No>(condition: Expr<boolean>, yes: Yes, no: No): Ref<Resolved<Yes | No>> {
  return operation(`${inner(condition)} ? ${inner(yes)} : ${inner(no)}`);
}

/** JavaScript's `??`. */
export function orElse<Value>(
  value: Expr<Value>,
  fallback: NoInfer<Input<NonNullable<Value>>>,
): Ref<NonNullable<Value>>;
export function orElse<Value, Fallback>(
  value: Expr<Value>,
  fallback: Fallback,
): Ref<NonNullable<Value> | Resolved<Fallback>>;
export function orElse(value: Expr<unknown>, fallback: unknown): unknown {
  return operation(`${toTerm(exists(value)).source} ? ${inner(value)} : ${inner(fallback)}`);
}

/** TypeScript's `!`: for a value that a guard has already shown to exist. */
export function required<Value>(value: Expr<Value>): Ref<NonNullable<Value>> {
  return ref(toTerm(value));
}

/** Interpolation, as in text`Order ${params.id}`. */
export function text(strings: TemplateStringsArray, ...values: Input<Scalar>[]): Expr<string> {
  const pieces: (string | Term)[] = [];
  let literal = '';
  for (const [index, string] of strings.entries()) {
    const term = termOf(values[index]);
    literal += string + (term || index === values.length ? '' : String(values[index]));
    if (!term) continue;
    pieces.push(literal, term);
    literal = '';
  }
  const parts = [...pieces, literal].filter((piece) => piece !== '');
  const sources = parts.map((part) => (typeof part === 'string' ? celText(part) : `string(${part.source})`));
  // A template that is just one expression would give that expression's type, not text.
  const isBare = parts.length === 1 && pieces.length > 0;
  const template = isBare ? undefined : pieces.map(templatePiece).join('') + escapeText(literal);
  return ref({ source: sources.join(' + ') || '""', kind: 'operation', template });
}

/** A `$` right before `${` would escape it, so it goes inside an expression of its own. */
function templatePiece(piece: string | Term): string {
  if (typeof piece !== 'string') return `\${${piece.source}}`;
  let end = piece.length;
  while (piece[end - 1] === '$') end -= 1;
  return escapeText(piece.slice(0, end)) + (end < piece.length ? `\${'${piece.slice(end)}'}` : '');
}

/** Any CEL, with the type that you say it has: cel<number>`size(${params.lines}) * 2`. Values go in as data. */
export function cel<Value = unknown>(strings: TemplateStringsArray, ...values: unknown[]): Ref<Value> {
  return operation(String.raw(strings, ...values.map(inner)));
}
