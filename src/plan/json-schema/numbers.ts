/** The numeric keywords, by exact decimal value. */
import { Decimal } from 'decimal.js';
import { ExactNumber, normalNumber } from '../../common/json/exact.ts';

export type JsonNumber = number | ExactNumber;

/** Decimal would turn a longer exponent into zero or infinity. */
const HUGE_EXPONENT = /(?<=e[+-]?)0*[1-9]\d{15,}$/i;

const textOf = (number: JsonNumber) => String(number).replace(HUGE_EXPONENT, '1'.padEnd(16, '0'));

/** A double to give Ajv, which uses it only to test for `integer`. So it is whole exactly if the number is. */
export function toDouble(number: ExactNumber): number {
  const double = Math.max(-Number.MAX_VALUE, Math.min(Number.MAX_VALUE, number.toNumber()));
  if (!Number.isInteger(double)) return double;
  const exact = new Decimal(textOf(number));
  return exact.isInteger() ? double : exact.s / 2;
}

/** A plain number where that loses nothing, since those are compared fastest. */
export function readNumber(text: string): JsonNumber {
  const exact = new ExactNumber(text);
  return exact.fitsDouble ? exact.toNumber() : exact;
}

function compare(left: JsonNumber, right: JsonNumber): number {
  if (typeof left === 'number' && typeof right === 'number') return left - right;
  return new Decimal(textOf(left)).comparedTo(textOf(right));
}

/** Usual amounts are whole millionths of up to 15 digits, which doubles divide exactly and quickly. */
function millionthsOf(number: JsonNumber): number | undefined {
  if (typeof number !== 'number') return undefined;
  const millionths = Math.round(number * 1e6);
  return Math.abs(millionths) < 1e15 && millionths / 1e6 === number ? millionths : undefined;
}

function isMultiple(value: JsonNumber, divisor: JsonNumber): boolean {
  const [millionths, step] = [millionthsOf(value), millionthsOf(divisor)];
  if (millionths !== undefined && step !== undefined) return millionths % step === 0;
  // Digits and exponents are taken apart, because dividing `1e999999999` would write out all of its zeros.
  const [digits = '', exponent] = normalNumber(textOf(value)).split('e');
  if (digits === '0') return true;
  const [divisorDigits = '', divisorExponent] = normalNumber(textOf(divisor)).split('e');
  // Zeros add only factors of 2 and 5, and the divisor has fewer than four of either for each of its digits.
  const zeros = Math.min(Number(exponent) - Number(divisorExponent), 4 * divisorDigits.length);
  return zeros >= 0 && BigInt(digits + '0'.repeat(zeros)) % BigInt(divisorDigits) === 0n;
}

interface NumericKeyword {
  /** Stands between "must be" and the limit in a message. */
  relation: string;
  holds(value: JsonNumber, limit: JsonNumber): boolean;
}

export const NUMERIC_KEYWORDS: Record<string, NumericKeyword> = {
  maximum: { relation: '<=', holds: (value, limit) => compare(value, limit) <= 0 },
  minimum: { relation: '>=', holds: (value, limit) => compare(value, limit) >= 0 },
  exclusiveMaximum: { relation: '<', holds: (value, limit) => compare(value, limit) < 0 },
  exclusiveMinimum: { relation: '>', holds: (value, limit) => compare(value, limit) > 0 },
  multipleOf: { relation: 'a multiple of', holds: isMultiple },
};
