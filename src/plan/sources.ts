/** Where items start. Apart from compiling, which loads the expression language, since the builder needs only this. */
import type { Item } from './schema.ts';

export const INITIAL_STATE = 'INIT';

export function sourcesOf(item: Pick<Item, 'fromState'>): string[] {
  return typeof item.fromState === 'string' ? [item.fromState] : [...new Set(item.fromState)];
}
