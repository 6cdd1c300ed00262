/** Kept out of `compile.ts`, so that the builder can use it without loading the expression language. */
import type { Item } from './schema.ts';

export const INITIAL_STATE = 'INIT';

export function sourcesOf(item: Pick<Item, 'fromState'>): string[] {
  return typeof item.fromState === 'string' ? [item.fromState] : [...new Set(item.fromState)];
}
