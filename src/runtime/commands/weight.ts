/** Cheap estimates of size, for the bounds on a batch and on the cache. */
import type { Pipeline } from '../../engine/model.ts';

const VALUE_OVERHEAD = 8;

/** About the length of its JSON, without printing it. */
export function roughSize(value: unknown): number {
  if (typeof value === 'string') return VALUE_OVERHEAD + value.length;
  let size = VALUE_OVERHEAD;
  if (Array.isArray(value)) for (const member of value) size += roughSize(member);
  else if (typeof value === 'object' && value !== null) {
    for (const key in value) size += key.length + roughSize(value[key as keyof typeof value]);
  }
  return size;
}

/** All that users can make large. `dataBytes` counts params and results alone. */
export function weightOf({ dataBytes, signals, output, error, visit }: Pipeline): number {
  return dataBytes + roughSize(signals) + roughSize(output) + roughSize(error) + roughSize(visit.keptShift);
}
