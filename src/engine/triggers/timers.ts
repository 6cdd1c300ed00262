import { durationMs } from '../../common/duration.ts';
import { duration, isoTime } from '../../common/fields.ts';
import type { Draft } from '../draft.ts';
import { evaluateText } from '../evaluate.ts';
import type { Pipeline } from '../model.ts';
import { isUnderWay } from '../phase.ts';

export function startTimers(draft: Draft): void {
  if (draft.state.timers.size === 0) return;
  const timers = [...draft.state.timers].map(([trigger, { on }]) => ({
    trigger,
    dueAt:
      'after' in on
        ? draft.pipeline.enteredAt + durationMs(evaluateText(draft, on.after, duration))
        : Date.parse(evaluateText(draft, on.at, isoTime)),
  }));
  draft.updateVisit({ timers: timers.sort((left, right) => left.dueAt - right.dueAt) });
}

/** When the pipeline next needs a `wake`. Its tasks have their own `dueAt`. */
export function wakeAt(pipeline: Pipeline): number | null {
  if (!isUnderWay(pipeline)) return null;
  const { visit, deadlineAt } = pipeline;
  const timerAt = visit.halted ? undefined : visit.timers?.find((timer) => !timer.failed)?.dueAt;
  const earliest = Math.min(timerAt ?? Infinity, deadlineAt ?? Infinity);
  return Number.isFinite(earliest) ? earliest : null;
}
