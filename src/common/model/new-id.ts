import { randomBytes } from 'node:crypto';

const MAX_PER_MS = 0x1000;
/** Ids keep their order when given a time that is a little old. One that is older means that the clock was set back. */
const MAX_LEAD_MS = 1000;
const POOL_BYTES = 4096;

let time = 0;
let count = 0;
let prefix = '';
let pool = '';
let used = 0;

/** From a pool: asking the system for each id took a tenth of the service's time. */
function randomHex(digits: number): string {
  if (used + digits > pool.length) [pool, used] = [randomBytes(POOL_BYTES).toString('hex'), 0];
  used += digits;
  return pool.slice(used - digits, used);
}

/** A version 7 uuid for the time `now`. Those of one process sort in the order made, unless its clock is set back. */
export function newId(now: number): string {
  count += 1;
  if (now < time - MAX_LEAD_MS) time = 0;
  if (now > time || count === MAX_PER_MS) {
    time = Math.max(now, time + 1);
    count = 0;
    const hex = time.toString(16).padStart(12, '0');
    prefix = `${hex.slice(0, 8)}-${hex.slice(8)}-`;
  }
  // `join` gives one flat string. `+` would give a tree of pieces, to be flattened at its first use as a key.
  return [prefix, (0x7000 + count).toString(16), '-8', randomHex(3), '-', randomHex(12)].join('');
}
