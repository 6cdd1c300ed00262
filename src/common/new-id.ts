const MOST_PER_MS = 0x1000;

let time = 0;
let count = 0;
let prefix = '';

/**
 * A version 7 uuid. Those of one process sort in the order made, and all sort by their millisecond. The random part
 * comes from `randomUUID`, which keeps a pool: asking the system for each id took a tenth of the service's time.
 */
export function newId(): string {
  const now = Date.now();
  count += 1;
  if (now > time || count === MOST_PER_MS) {
    time = Math.max(now, time + 1);
    count = 0;
    const hex = time.toString(16).padStart(12, '0');
    prefix = `${hex.slice(0, 8)}-${hex.slice(8)}-`;
  }
  return prefix + (0x7000 + count).toString(16) + crypto.randomUUID().slice(18);
}
