/** Numbers are decimal. A JavaScript number stands for the decimal that it prints as, so 0.1 is exactly a tenth. */
import { Decimal } from 'decimal.js';
import { ExactNumber } from '../../common/json/exact.ts';
import { type Budget, fail } from './budget.ts';
import { isNumeric, type Numeric, type Value } from './values.ts';

export type Arithmetic = '+' | '-' | '*' | '/' | '%';

export const MAX_DIGITS = 100;
/** More than any double has, so that a long number from the data can still be rounded. */
const MAX_OPERAND_DIGITS = 1000;
const QUOTIENT_DIGITS = 15;
/** A double keeps any decimal of this many characters, and prints it without an exponent unless it is tiny. */
const SHORT_TEXT = 15;
const INT_LIMIT = 10n ** BigInt(MAX_DIGITS);
const NEGATIVE_INT_LIMIT = -INT_LIMIT;
const TOO_LONG = `a number has more than ${MAX_DIGITS} digits`;

/** Its precision is beyond any result that operands within the limit can have, so it never rounds. */
const Exact = Decimal.clone({ defaults: true, precision: 10 * MAX_OPERAND_DIGITS });
const Quotient = Decimal.clone({ defaults: true, precision: QUOTIENT_DIGITS });

const isShort = (text: string) => text.length <= SHORT_TEXT && !/e|\.0{6}/i.test(text);

/** The JavaScript number with the same value, where that is quick to tell. */
function asDouble(value: Numeric, budget: Budget): number | undefined {
  if (typeof value === 'number') return value;
  if (typeof value === 'bigint') {
    const double = Number(value);
    return Number.isSafeInteger(double) ? double : undefined;
  }
  budget.spend(4);
  return isShort(value.text) ? Number(value.text) : undefined;
}

function readDecimal(text: string): Decimal {
  // decimal.js takes an exponent beyond 9e15 for zero or infinity.
  return /e[+-]?0*[1-9]\d{15}/i.test(text) ? fail(TOO_LONG) : new Exact(text);
}

function toDecimal(value: Numeric | string, budget: Budget): Decimal {
  const text = String(value);
  budget.spend(12 + text.length / 2);
  return readDecimal(text);
}

/** How many digits it has when written without an exponent. */
function digitsOf(decimal: Decimal): number {
  return Math.max(decimal.e + 1, 0) + decimal.decimalPlaces();
}

function toOperand(value: Numeric, budget: Budget): Decimal {
  const decimal = toDecimal(value, budget);
  return digitsOf(decimal) > MAX_OPERAND_DIGITS ? fail(TOO_LONG) : decimal;
}

function print(decimal: Decimal): string {
  return digitsOf(decimal) > MAX_DIGITS ? decimal.toExponential() : decimal.toFixed();
}

/** As `parseJson` would read the text, so that a number is the same before and after it is stored. */
function fromText(text: string): number | ExactNumber {
  const double = Number(text);
  return String(double) === text ? double : new ExactNumber(text);
}

function toResult(decimal: Decimal, budget: Budget): number | ExactNumber {
  const digits = digitsOf(decimal);
  if (digits > MAX_DIGITS) fail(TOO_LONG);
  budget.spend(12 + digits / 2);
  return fromText(decimal.toFixed());
}

export function checkedInt(value: bigint): bigint {
  return value < INT_LIMIT && value > NEGATIVE_INT_LIMIT ? value : fail(TOO_LONG);
}

/** A literal with a point or an exponent, digit for digit. */
export function decimalLiteral(source: string): number | ExactNumber {
  return fromText(print(readDecimal(source)));
}

/** One text for each value: `4711.0` and `4.711e3` are both `4711`. */
export function numberText(value: Numeric, budget: Budget): string {
  const double = asDouble(value, budget);
  const text = double === undefined ? undefined : String(double);
  return text === undefined || text.includes('e') ? print(toDecimal(value, budget)) : text;
}

/** The same value with CEL's type `double`. */
export function toDouble(value: Numeric | string, budget: Budget): number | ExactNumber {
  if (typeof value === 'string') {
    return isShort(value) ? Number(value) + 0 : toResult(toDecimal(value, budget), budget);
  }
  return typeof value === 'number' ? value : fromText(numberText(value, budget));
}

/** Drops the fraction. */
export function toInt(value: Numeric, budget: Budget): bigint {
  if (typeof value === 'bigint') return value;
  const whole = Math.trunc(asDouble(value, budget) ?? Number.NaN);
  if (Number.isSafeInteger(whole)) return BigInt(whole);
  return BigInt(String(toResult(toDecimal(value, budget).trunc(), budget)));
}

/** For positions and counts. */
export function wholeNumber(value: Value, budget: Budget): number | undefined {
  const number = isNumeric(value) ? (asDouble(value, budget) ?? toDouble(value, budget)) : undefined;
  return typeof number === 'number' && Number.isInteger(number) ? number : undefined;
}

export function compareNumbers(left: Numeric, right: Numeric, budget: Budget): number {
  const first = asDouble(left, budget);
  const second = asDouble(right, budget);
  if (first !== undefined && second !== undefined) return first - second;
  return toDecimal(left, budget).comparedTo(toDecimal(right, budget));
}

export function negateNumber(value: Numeric, budget: Budget): Numeric {
  if (typeof value === 'number') return 0 - value;
  return typeof value === 'bigint' ? -value : fromText(print(toDecimal(value, budget).negated()));
}

/** To `places` after the point, or before it if negative. An `int` stays one. */
export function roundNumber(value: Numeric, places: number, mode: Decimal.Rounding, budget: Budget): Numeric {
  const decimal = toOperand(value, budget);
  budget.spend(places < 0 ? 40 + digitsOf(decimal) : 6);
  const rounded = places < 0 ? decimal.toNearest(`1e${-places}`, mode) : decimal.toDecimalPlaces(places, mode);
  const result = toResult(rounded, budget);
  return typeof value === 'bigint' ? BigInt(String(result)) : result;
}

export function calculate(operator: Arithmetic, left: Numeric, right: Numeric, budget: Budget): Numeric {
  budget.spend(1);
  const first = asDouble(left, budget);
  const second = asDouble(right, budget);
  const divides = operator === '/' || operator === '%';
  if (divides && (second ?? compareNumbers(right, 0, budget)) === 0) fail('it divides by zero');
  if (typeof left === 'bigint' && typeof right === 'bigint') {
    if (first === undefined || second === undefined) budget.spend(8);
    return checkedInt(calculateWhole(operator, left, right));
  }
  const short = first === undefined || second === undefined ? undefined : calculateShort(operator, first, second);
  return short ?? toResult(calculateLong(operator, toOperand(left, budget), toOperand(right, budget), budget), budget);
}

function calculateLong(operator: Arithmetic, left: Decimal, right: Decimal, budget: Budget): Decimal {
  const digits = digitsOf(left) + digitsOf(right);
  budget.spend(8 + digits / 4);
  if (operator === '+') return left.plus(right);
  if (operator === '-') return left.minus(right);
  // Long multiplication and division take time by the square of the digits.
  budget.spend(operator === '*' ? digits ** 2 / 200 : 40 + 2 * digits + digits ** 2 / 10);
  if (operator === '*') return left.times(right);
  if (operator === '%') return left.modulo(right);
  // A divisor has fewer than four factors of 2 or 5 for each digit, and each can add one place to a quotient that ends.
  const mostPlaces = left.decimalPlaces() + 4 * digitsOf(right);
  const ends = left.times(`1e${mostPlaces}`).modulo(right).isZero();
  return ends ? left.dividedBy(right) : Quotient.div(left, right);
}

// The fast path for everyday amounts follows: 19.99 is 1999 hundredths, and doubles count those exactly.

const MAX_PLACES = 6;
const SCALES = [1, 10, 100, 1e3, 1e4, 1e5, 10 ** MAX_PLACES];
/** A double prints any decimal of up to 15 digits as it was. */
const MAX_UNITS = 1e15;
/** Smaller numbers print with an exponent. */
const SMALLEST = 1e-6;

/** The power of ten that makes it whole, or NaN, which then spreads to the result. */
function scaleOf(value: number): number {
  for (const scale of SCALES) if (unitsOf(value, scale) / scale === value) return scale;
  return Number.NaN;
}

function unitsOf(value: number, scale: number): number {
  const units = Math.round(value * scale);
  return Math.abs(units) < MAX_UNITS ? units : Number.NaN;
}

function fromUnits(units: number, scale: number): number | undefined {
  if (units === 0) return 0;
  const value = units / scale;
  return Math.abs(units) < MAX_UNITS && Math.abs(value) >= SMALLEST ? value : undefined;
}

function calculateWhole<Kind extends number | bigint>(operator: Arithmetic, left: Kind, right: Kind): Kind;
function calculateWhole(operator: Arithmetic, left: number, right: number): number {
  if (operator === '+') return left + right;
  if (operator === '-') return left - right;
  if (operator === '*') return left * right;
  return operator === '/' ? left / right : left % right;
}

/** The exact result, or undefined if it or an operand has too many digits. The divisor is not zero. */
function calculateShort(operator: Arithmetic, left: number, right: number): number | undefined {
  if (operator !== '/' && Number.isSafeInteger(left) && Number.isSafeInteger(right)) {
    const whole = calculateWhole(operator, left, right);
    // Adding zero turns -0 into 0.
    return Number.isSafeInteger(whole) ? whole + 0 : undefined;
  }
  const leftScale = scaleOf(left);
  const rightScale = scaleOf(right);
  if (operator === '*') return fromUnits(unitsOf(left, leftScale) * unitsOf(right, rightScale), leftScale * rightScale);
  const scale = Math.max(leftScale, rightScale);
  const leftUnits = unitsOf(left, scale);
  const rightUnits = unitsOf(right, scale);
  if (operator !== '/') return fromUnits(calculateWhole(operator, leftUnits, rightUnits), scale);
  const quotient = leftUnits === 0 ? 0 : leftUnits / rightUnits;
  return calculateShort('*', quotient, right) === left ? quotient : undefined;
}
