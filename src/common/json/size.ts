import { stringifyJson } from './exact.ts';

const VALUE_OVERHEAD = 8;

export function jsonBytes(value: unknown): number {
  return Buffer.byteLength(stringifyJson(value));
}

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
