import type { Pipeline } from '../engine/model.ts';
import { signalAddress } from './signals.ts';

/** The keys by which a pipeline can be found right now. Each commit writes the difference. */
export function lookupKeys({ visit: { signalKeys } }: Pipeline): string[] {
  return signalKeys ? [...new Set(signalKeys.map(({ name, key }) => signalAddress(name, key)))] : [];
}
