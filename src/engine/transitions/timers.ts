import { z } from 'zod';
import { Refusal } from '../../common/model/errors.ts';
import { isoTime } from '../../common/model/fields.ts';
import { DURATION_HINT, durationMs, parseDuration } from '../../common/time/duration.ts';
import type { CompiledState } from '../../plan/compile.ts';
import type { Draft } from '../draft.ts';
import { evaluateText } from '../evaluate.ts';
import type { Pipeline } from '../model.ts';
import { isUnderWay } from '../phase.ts';
import { earliest } from '../tasks/policy.ts';

/** `known` holds the triggers that this visit has started before: each one's time, or undefined once it has fired. */
export function startTimers(draft: Draft, known?: Map<string, number | undefined>): void {
  if (draft.state.timers.size === 0) return;
  const timers = [...draft.state.timers]
    .filter(([trigger]) => !known?.has(trigger))
    .map(([trigger, { on }]) => ({ trigger, dueAt: dueTime(draft, on) }))
    .filter(({ dueAt }) => !draft.pipeline.visit.firedAt?.includes(dueAt));
  for (const [trigger, dueAt] of known ?? []) {
    if (dueAt !== undefined && draft.state.timers.has(trigger)) timers.push({ trigger, dueAt });
  }
  draft.updateVisit({ timers: timers.sort((left, right) => left.dueAt - right.dueAt) });
}

/** A computed duration may be negative, where what it counts down to has passed. */
const durationOrOverdue = z
  .string()
  .refine(
    (text) => parseDuration(text.replace(/^-/, '')) !== undefined || /^-[\d.]+s$/.test(text),
    `must be ${DURATION_HINT}`,
  );

function dueTime(draft: Draft, on: { after: string } | { at: string }): number {
  if ('at' in on) return Date.parse(evaluateText(draft, on.at, isoTime));
  const text = evaluateText(draft, on.after, durationOrOverdue);
  return draft.pipeline.enteredAt + (text.startsWith('-') ? 0 : durationMs(text));
}

/**
 * For a migration: the due times of the timers that have fired, and that the new version writes differently or lacks.
 * A timer of a later version that is due at one of these times counts as the same timer, and does not fire again.
 */
export function firedTimes(draft: Draft, next: CompiledState | undefined): number[] | undefined {
  const { timers = [], firedAt = [] } = draft.pipeline.visit;
  const times = [...draft.state.timers]
    .filter(([trigger]) => !next?.timers.has(trigger) && !timers.some((timer) => timer.trigger === trigger))
    .map(([, { on }]) => draft.attempt(() => dueTime(draft, on)))
    .filter((time): time is number => !(time instanceof Refusal));
  return firedAt.length + times.length > 0 ? [...new Set([...firedAt, ...times])] : undefined;
}

/** When the pipeline next needs a `wake`. Its tasks have their own `dueAt`. */
export function wakeAt(pipeline: Pipeline): number | null {
  if (pipeline.setAside) return null;
  if (!isUnderWay(pipeline)) return pipeline.ending?.stopsBefore ? pipeline.updatedAt : null;
  if (pipeline.catchUp) return pipeline.catchUp.wakeAt;
  if (pipeline.pausedAt !== undefined) return null;
  const { visit, deadlineAt } = pipeline;
  const timerAt = visit.halted ? undefined : visit.timers?.find((timer) => !timer.failed)?.dueAt;
  return earliest(timerAt, deadlineAt) ?? null;
}
