/** The fast path for everyday amounts: 19.99 is 1999 hundredths, and doubles count those exactly. */

export type Arithmetic = '+' | '-' | '*' | '/' | '%';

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

export function calculateWhole<Kind extends number | bigint>(operator: Arithmetic, left: Kind, right: Kind): Kind;
export function calculateWhole(operator: Arithmetic, left: number, right: number): number {
  if (operator === '+') return left + right;
  if (operator === '-') return left - right;
  if (operator === '*') return left * right;
  return operator === '/' ? left / right : left % right;
}

/** The exact result, or undefined if it or an operand has too many digits. The divisor is not zero. */
export function calculateShort(operator: Arithmetic, left: number, right: number): number | undefined {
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
