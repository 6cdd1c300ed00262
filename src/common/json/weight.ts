/**
 * Memory is budgeted by weight. Text weighs its length. But `{}` takes 64 bytes once it is parsed, so each object, list
 * and member adds to the weight, and no JSON takes more than about five times its weight.
 */

const VALUE = 16;
const CONTAINER = 16;
const KEY = 8;
const WEIGHT_BY_MARK = Object.entries({ ',': VALUE, '{': CONTAINER, '[': CONTAINER, ':': KEY });

/** A pipeline's params, its results and their members are weighed at every step, and never change. */
const LEVELS_REMEMBERED = 2;
/** A lighter value costs less to weigh again than to keep: weak entries slow the garbage collector. */
const MIN_REMEMBERED = 8192;
const known = new WeakMap<object, number>();

export function weigh(value: unknown, depth = 0): number {
  if (typeof value === 'string') return VALUE + value.length;
  if (typeof value !== 'object' || value === null) return value === undefined ? 0 : VALUE;
  const remembered = depth < LEVELS_REMEMBERED && known.get(value);
  if (remembered) return remembered;
  let weight = VALUE + CONTAINER;
  if (Array.isArray(value)) for (const member of value) weight += weigh(member, depth + 1);
  else {
    for (const key in value) {
      const member = value[key as keyof typeof value];
      if (member !== undefined) weight += KEY + key.length + weigh(member, depth + 1);
    }
  }
  if (depth < LEVELS_REMEMBERED && weight >= MIN_REMEMBERED) known.set(value, weight);
  return weight;
}

/** About what `weigh` would give once the JSON is parsed. It counts the punctuation within strings too. */
export function weighText(json: string | Buffer): number {
  const text = typeof json === 'string' ? json : json.toString('latin1');
  let weight = text.length;
  for (const [mark, each] of WEIGHT_BY_MARK)
    for (let at = text.indexOf(mark); at >= 0; at = text.indexOf(mark, at + 1)) weight += each;
  return weight;
}
