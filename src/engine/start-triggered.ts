import { Refusal } from '../common/errors.ts';
import { isJsonObject } from '../common/json.ts';
import { MAX_DATA_BYTES } from '../common/limits.ts';
import type { Actor } from '../common/permissions.ts';
import type { Start } from './commands.ts';
import { jsonBytes } from './data.ts';
import { Draft } from './draft.ts';
import { failureOf } from './phase.ts';
import { verbatim } from './secrets/reports.ts';
import { newPipeline, startPipeline } from './start.ts';

export type TriggerKind = 'cron' | 'event' | 'queue';

/** What a trigger starts holds no permission. */
export const triggerActor = (kind: TriggerKind): Actor => ({ name: `trigger:${kind}`, permissions: [] });

/**
 * For a tick or an event, whose refusal nobody is there to hear: a pipeline that may not start is stored as failed in
 * `INIT`, with its data and the reason. It runs nothing, not even `onFailure`.
 */
export const startOrFail: typeof startPipeline = (plan, id, start, initiator, world) => {
  const { params } = start;
  const isObject = params === undefined || isJsonObject(params);
  try {
    if (!isObject) throw new Refusal('INVALID_PARAMS', "The event's data must be an object, to be the params.");
    return startPipeline(plan, id, start, initiator, world);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const given: Start['params'] = isObject ? (params ?? {}) : { data: params };
    const kept = jsonBytes(given) <= MAX_DATA_BYTES ? given : {};
    const unchecked = { ...plan, definition: { items: [] } };
    const pipeline = newPipeline(unchecked, id, { ...start, params: kept }, initiator, world);
    const draft = new Draft(plan, pipeline, new Map(), world);
    draft.update({
      phase: 'failed',
      endedAt: world.now,
      error: verbatim(draft, { ...failureOf(error), category: 'invalid' }),
      ending: { phase: 'failed', beganAt: world.now, openChildren: 0, reached: true, neverStarted: true },
    });
    return draft;
  }
};
