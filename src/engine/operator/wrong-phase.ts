import { Refusal } from '../../common/errors.ts';
import type { Draft } from '../draft.ts';
import { isUnderWay } from '../phase.ts';

/** `verb` is a participle, such as "paused". */
export function cannotBe({ pipeline: { phase } }: Draft, verb: string, obstacle: string): Refusal {
  return new Refusal('WRONG_PHASE', `The pipeline cannot be ${verb}: ${obstacle}.`, { phase });
}

export function assertUnderWay(draft: Draft, verb: string): void {
  const { pipeline } = draft;
  if (isUnderWay(pipeline)) return;
  throw cannotBe(draft, verb, pipeline.endedAt === null ? 'it is undoing its work' : `it is ${pipeline.phase}`);
}
