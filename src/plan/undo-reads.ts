/** Which results a `compensate` action reads. In a loop, they are kept for it. */

import type { Json } from '../common/json/exact.ts';
import { expressionsIn, inspect } from './expressions/index.ts';
import type { Compensation } from './schema.ts';

const readsByUndo = new WeakMap<Compensation, string[] | 'all'>();

export function resultsReadBy(action: Compensation): string[] | 'all' {
  // Without an `input`, its message holds them all.
  if (action.input === undefined) return 'all';
  const known = readsByUndo.get(action);
  if (known) return known;
  const paths = expressionsIn(action as unknown as Json)
    .flatMap(({ source }) => inspect(source).reads)
    .filter(({ path }) => path[0] === 'results');
  const names = paths.flatMap(({ path }) => path[1] ?? []);
  const reads = names.length < paths.length ? 'all' : [...new Set(names)];
  readsByUndo.set(action, reads);
  return reads;
}

export function readsResults(action: Compensation | undefined): boolean {
  const reads = action ? resultsReadBy(action) : [];
  return reads === 'all' || reads.length > 0;
}
