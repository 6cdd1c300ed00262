/** What an operator saw of a pipeline, or a bulk job chose it for. It may have changed by the time of the act. */

import { isJsonObject } from '../../common/json/exact.ts';
import { Refusal } from '../../common/model/errors.ts';
import type { Phase } from '../../common/model/statuses.ts';
import { quote } from '../../common/text/suggest.ts';
import type { Pipeline } from '../model.ts';

export type Position = Pick<Pipeline, 'planId' | 'state' | 'phase' | 'sequence'>;

export interface Expected extends Partial<Position> {
  /** In any of these. */
  phases?: readonly Phase[];
  awaiting?: 'person';
}

/** The refusal for a pipeline that is not as expected. `hasForm` tells whether a person decides in its state. */
export function refusalIfChanged(pipeline: Position, expected: Expected, hasForm = false): Refusal | undefined {
  const { state, phase, sequence } = pipeline;
  const differs = (field: keyof Position) => expected[field] !== undefined && expected[field] !== pipeline[field];
  const changed =
    (['sequence', 'planId', 'state', 'phase'] as const).find(differs) ??
    (expected.phases?.includes(phase) === false ? 'phase' : undefined) ??
    (expected.awaiting && !(hasForm && phase === 'running') ? 'awaiting' : undefined);
  if (!changed) return undefined;
  return new Refusal(
    changed === 'sequence' ? 'INVALID_TRANSITION' : 'WRONG_PHASE',
    `The pipeline has changed since it was read: it is ${phase} in ${quote(state)}, at sequence ${sequence}.`,
    { changed, phase, currentStatus: state, sequence },
  );
}

export function isAboutChange({ details }: Refusal): boolean {
  return isJsonObject(details) && 'changed' in details;
}
