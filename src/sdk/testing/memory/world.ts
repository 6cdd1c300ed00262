/** Ids and randomness that are the same on every run, so that a failing test fails again. */

export function countedIds(): () => string {
  let count = 0;
  return () => {
    count += 1;
    return `00000000-0000-7000-8000-${count.toString(16).padStart(12, '0')}`;
  };
}

/** Multiples of the golden ratio spread evenly from 0 to 1, which is all that jitter needs. */
export function evenlySpread(): () => number {
  let value = 0;
  return () => {
    value = (value + (Math.sqrt(5) - 1) / 2) % 1;
    return value;
  };
}
