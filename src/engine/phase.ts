import { Refusal } from '../common/model/errors.ts';
import type { Failure } from '../common/model/fields.ts';
import { hasEnded, type Phase } from '../common/model/statuses.ts';
import type { Draft } from './draft.ts';
import type { Outline, Pipeline } from './model.ts';

/** It can still take items: it has not ended, and is not on its way to an end. */
export function isUnderWay(pipeline: Outline): boolean {
  return pipeline.ending === undefined && !hasEnded(pipeline.phase);
}

/** `before` is undefined for a new pipeline. */
export function hasJustEnded(pipeline: Pipeline, before: Pipeline | undefined): boolean {
  return hasEnded(pipeline.phase) && pipeline.phase !== before?.phase;
}

/** Changes nothing where nothing differs, so that a repeated command writes nothing. */
export function setPhase(draft: Draft, phase: Phase, problem?: Failure): void {
  const { pipeline } = draft;
  if (pipeline.phase === phase && pipeline.problem?.message === problem?.message) return;
  draft.update({ phase, problem, endedAt: hasEnded(phase) ? draft.now : null });
}

export function failureOf(refusal: Refusal): Failure {
  return { message: refusal.message, code: refusal.code, details: refusal.details ?? undefined };
}

/** `verb` is a participle, such as "paused". */
export function cannotBe({ pipeline: { phase } }: Draft, verb: string, obstacle: string): Refusal {
  return new Refusal('WRONG_PHASE', `The pipeline cannot be ${verb}: ${obstacle}.`, { phase });
}

export function assertUnderWay(draft: Draft, verb: string): void {
  const { pipeline } = draft;
  if (isUnderWay(pipeline)) return;
  throw cannotBe(draft, verb, pipeline.endedAt === null ? 'it is undoing its work' : `it is ${pipeline.phase}`);
}
