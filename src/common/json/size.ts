import { stringifyJson } from './exact.ts';

export function jsonBytes(value: unknown): number {
  return Buffer.byteLength(stringifyJson(value));
}
