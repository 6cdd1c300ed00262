import { weigh } from '../common/json/weight.ts';
import type { Pipeline } from './model.ts';

/** The weight of all that users can make large. It is never less than `dataBytes`, which counts long characters in full. */
export function weightOf({ dataBytes, params, results, signals, output, error, visit }: Pipeline): number {
  const data = Math.max(dataBytes, weigh(params) + weigh(results));
  return data + weigh(signals) + weigh(output) + weigh(error) + weigh(visit.keptShift);
}
