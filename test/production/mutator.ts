/** Seeded damage to valid input: random bytes would never get past the first check. */
import { createHash } from 'node:crypto';

const TEXTS = [
  ...[
    '',
    ' ',
    '\0',
    '\n',
    '\ud800',
    '💥',
    '\uffff',
    '%',
    '\\',
    "'",
    '"',
    '.',
    '-',
    '*',
    '#',
    '/',
    '__proto__',
    'constructor',
  ],
  ...[
    'toString',
    'length',
    'INIT',
    'DONE',
    'done',
    'failed',
    'amq.x',
    'shiftline.parked',
    'null',
    'true',
    'NaN',
    '-1',
    '0',
  ],
  ...['1e999', '2147483648', '9223372036854775808', '0s', '0.0001ms', '36500d', '36501d', 'PT', 'P1Y', '0 0 30 2 *'],
  ...['0000-01-01T00:00:00Z', '9999-12-31T23:59:59.999-23:59', '2030-02-30T00:00:00Z', '${', '}', '$${', '${params}'],
  ...[
    '${results}',
    '${1/0}',
    '${null}',
    '${[]}',
    '${now}',
    '${error}',
    '${item}',
    '${-1}',
    '${"\\u0000"}',
    '${"\\ud800"}',
  ],
  ...['(', ')', '[', ']', '{', '?', ':', ',', ' + ', ' in ', '!', '(a+)+$', '#/$defs/x', '1u', '1.5', 'b"x"'],
  'x'.repeat(256),
  'é'.repeat(200),
  'x'.repeat(3000),
];
/** Written into the JSON text as they are, since JavaScript cannot hold some of them. */
const RAW = [
  '1e999',
  '-0',
  '1e-999',
  '9007199254740993',
  '1.0',
  `1${'0'.repeat(400)}`,
  '['.repeat(70) + ']'.repeat(70),
];
const VALUES = [null, true, false, 0, -1, 1, 2, 0.5, 2 ** 31, 1e9, 2 ** 53 - 1, 1e21, [], {}, [null], [[]], [{}]];

const isContainer = (value) => typeof value === 'object' && value !== null;
const put = (holder, key, value) =>
  Object.defineProperty(holder, key, { value, enumerable: true, writable: true, configurable: true });

function placesIn(holder): [object, string][] {
  return Object.entries(holder).flatMap(([key, value]) => [
    [holder, key],
    ...(isContainer(value) ? placesIn(value) : []),
  ]);
}

export class Mutator {
  private draws = 0;

  constructor(private readonly seed: string) {}

  below(limit: number): number {
    return (
      createHash('md5')
        .update(`${this.seed}/${this.draws++}`)
        .digest()
        .readUInt32LE() % limit
    );
  }

  pick<T>(list: T[]): T {
    return list[this.below(list.length)];
  }

  /** Cuts, repeats or replaces a stretch, perhaps with part of `donor`. */
  text(text: string, donor = text): string {
    const from = this.below(text.length + 1);
    const to = Math.min(text.length, from + this.pick([0, 0, 1, 1, 4, 20]));
    const borrowed = donor.slice(this.below(donor.length + 1)).slice(0, this.below(30));
    const middle = this.pick(['', this.pick(TEXTS), borrowed, String(this.below(10)), text.slice(from, to).repeat(40)]);
    return this.below(5) === 0 ? this.pick(TEXTS) : text.slice(0, from) + middle + text.slice(to);
  }

  /** A copy with a change or two, some of them grafts from `donor`. */
  value(original: unknown, donor: object = { original }) {
    const root = { value: structuredClone(original) };
    for (let changes = this.pick([1, 1, 1, 2, 3]); changes > 0; changes--) {
      const [holder, key] = this.pick(placesIn(root));
      const [donorHolder, donorKey] = this.pick(placesIn(donor));
      const graft = structuredClone(donorHolder[donorKey]);
      const kind = this.below(10);
      if (kind === 0 && holder !== root && !Array.isArray(holder)) delete holder[key];
      else if (kind <= 2 && Array.isArray(holder)) holder.push(structuredClone(holder[key]));
      else if (kind <= 2 && !Array.isArray(holder)) put(holder, kind === 1 ? this.pick(TEXTS) : donorKey, graft);
      else if (kind === 3) put(holder, key, graft);
      else if (kind === 4) put(holder, key, `<raw ${this.below(RAW.length)}>`);
      else if (kind > 5 && typeof holder[key] === 'string') put(holder, key, this.text(holder[key]));
      else put(holder, key, structuredClone(this.pick(this.below(3) ? VALUES : TEXTS)));
    }
    return root.value;
  }

  /** The bytes of a mutated value, now and then damaged themselves. */
  bytes(value: unknown): Buffer {
    const text = JSON.stringify(value).replace(/"<raw (\d)>"/g, (_all, index) => RAW[index] ?? '0');
    const bytes = Buffer.from(this.below(20) === 0 ? this.text(text) : text);
    if (this.below(40) === 0 && bytes.length > 0) bytes[this.below(bytes.length)] = this.below(256);
    return bytes;
  }
}
