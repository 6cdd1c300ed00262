import { durationMs } from '../../common/duration.ts';
import { duration, isoTime } from '../../common/fields.ts';
import type { Draft } from '../draft.ts';
import { evaluateText } from '../evaluate.ts';
import type { Pipeline } from '../model.ts';
import { isUnderWay } from '../phase.ts';

/** `known` holds the triggers that this visit has started before: each one's time, or undefined once it has fired. */
export function startTimers(draft: Draft, known?: Map<string, number | undefined>): void {
  if (draft.state.timers.size === 0) return;
  const timers = [...draft.state.timers]
    .filter(([trigger]) => !known?.has(trigger))
    .map(([trigger, { on }]) => ({
      trigger,
      dueAt:
        'after' in on
          ? draft.pipeline.enteredAt + durationMs(evaluateText(draft, on.after, duration))
          : Date.parse(evaluateText(draft, on.at, isoTime)),
    }));
  for (const [trigger, dueAt] of known ?? []) {
    if (dueAt !== undefined && draft.state.timers.has(trigger)) timers.push({ trigger, dueAt });
  }
  draft.updateVisit({ timers: timers.sort((left, right) => left.dueAt - right.dueAt) });
}

/** When the pipeline next needs a `wake`. Its tasks have their own `dueAt`. */
export function wakeAt(pipeline: Pipeline): number | null {
  if (!isUnderWay(pipeline) || pipeline.pausedAt !== undefined) return null;
  const { visit, deadlineAt } = pipeline;
  const timerAt = visit.halted ? undefined : visit.timers?.find((timer) => !timer.failed)?.dueAt;
  const earliest = Math.min(timerAt ?? Infinity, deadlineAt ?? Infinity);
  return Number.isFinite(earliest) ? earliest : null;
}
