import { Refusal } from '../common/errors.ts';
import { isJsonObject } from '../common/json.ts';
import { MAX_DATA_BYTES } from '../common/limits.ts';
import type { Actor } from '../common/permissions.ts';
import { jsonBytes } from './data.ts';
import { catchRefusal, Draft } from './draft.ts';
import { failureOf } from './phase.ts';
import { verbatim } from './secrets/taint.ts';
import { newPipeline, startPipeline } from './start.ts';

export type TriggerKind = 'cron' | 'event' | 'queue';

/** A pipeline that a trigger starts has no permissions. */
export const triggerActor = (kind: TriggerKind): Actor => ({ name: `trigger:${kind}`, permissions: [] });

/**
 * A cron tick or an event has no caller to receive a refusal. So a pipeline that may not start is stored as failed in
 * `INIT`, with its data and the reason. It runs nothing, not even `onFailure`.
 */
export const startOrFail: typeof startPipeline = (plan, id, start, initiator, world) => {
  const { params = {} } = start;
  const started = isJsonObject(params)
    ? catchRefusal(() => startPipeline(plan, id, start, initiator, world))
    : new Refusal('INVALID_PARAMS', "The event's data must be an object, to be the params.");
  if (started instanceof Draft) return started;

  const given = isJsonObject(params) ? params : { data: params };
  const kept = jsonBytes(given) <= MAX_DATA_BYTES ? given : {};
  const unchecked = { ...plan, definition: { items: [] } };
  const pipeline = newPipeline(unchecked, id, { ...start, params: kept }, initiator, world);
  const draft = new Draft(plan, pipeline, new Map(), world);
  draft.update({
    phase: 'failed',
    endedAt: world.now,
    error: verbatim(draft, { ...failureOf(started), category: 'invalid' }),
    ending: { phase: 'failed', beganAt: world.now, openChildren: 0, reached: true, neverStarted: true },
  });
  return draft;
};
