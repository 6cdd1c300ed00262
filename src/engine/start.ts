import { isJsonObject } from '../common/json/exact.ts';
import { printOnce } from '../common/json/printed.ts';
import { jsonBytes } from '../common/json/size.ts';
import { Refusal } from '../common/model/errors.ts';
import { MAX_DATA_BYTES } from '../common/model/limits.ts';
import type { Actor } from '../common/model/permissions.ts';
import { durationMs } from '../common/time/duration.ts';
import type { CompiledPlan } from '../plan/compile.ts';
import { assertMatchesSchema } from '../plan/json-schema.ts';
import { INITIAL_STATE } from '../plan/sources.ts';
import type { MessageSource } from '../plan/trigger-schema.ts';
import type { Start } from './commands.ts';
import { assertDataFits, recordChange } from './data.ts';
import { catchRefusal, Draft, type World } from './draft.ts';
import type { Pipeline } from './model.ts';
import { setAside } from './operator/set-aside.ts';
import { failureOf } from './phase.ts';
import { sendMarksToParent } from './secrets/adopt.ts';
import { secretsAtStart, verbatim } from './secrets/taint.ts';
import { settle } from './settle.ts';
import { shift } from './shift.ts';
import { beginVisit } from './take-item.ts';

/** Creates a pipeline, and runs it until it has to wait. Throws a `Refusal` where it may not start. */
export function startPipeline(plan: CompiledPlan, id: string, start: Start, initiator: Actor, world: World): Draft {
  const { params = {}, toState } = start;
  const draft = firstDraft(plan, newPipeline(plan, id, start, initiator, world), world);
  draft.beginCommand(initiator);
  sendMarksToParent(draft, start.secrets?.marks);
  if (toState === undefined) beginVisit(draft);
  // The params are already stored. They are passed again so that the item's own schema checks them.
  else shift(draft, { toState, params });
  if (start.setAsideFor) setAside(draft, start.setAsideFor);
  settle(draft);
  return draft;
}

function firstDraft(plan: CompiledPlan, pipeline: Pipeline, world: World): Draft {
  const draft = new Draft(plan, pipeline, new Map(), world);
  if (Object.keys(pipeline.params).length > 0) recordChange(draft, { scope: 'params', value: pipeline.params });
  return draft;
}

/** In `INIT`, before its visit begins. */
export function newPipeline(plan: CompiledPlan, id: string, start: Start, initiator: Actor, world: World): Pipeline {
  const { now } = world;
  const { params = {}, correlationId = null, idempotencyKey, parent } = start;
  const { params: schema, deadline } = plan.definition;
  if (schema) assertMatchesSchema(schema, params, 'params');
  const dataBytes = Buffer.byteLength(printOnce(params));
  assertDataFits(dataBytes);

  return {
    id,
    planId: plan.id,
    planName: plan.name,
    state: INITIAL_STATE,
    phase: 'running',
    sequence: 0,
    params,
    results: {},
    revision: 0,
    correlationId,
    createdAt: start.createdAt ?? now,
    startDelayMs: now - (start.createdAt ?? now) || undefined,
    updatedAt: now,
    endedAt: null,
    enteredAt: now,
    initiator,
    idempotencyKey,
    parent,
    originId: start.originId,
    reversible: parent && true,
    deadlineAt: deadline === undefined ? undefined : now + durationMs(deadline),
    visit: {},
    entered: [INITIAL_STATE],
    visits: {},
    dataBytes,
    secrets: secretsAtStart(world, plan, params, start.secrets),
    trace: start.trace,
  };
}

/** A pipeline that a trigger starts has no permissions. */
export const triggerActor = (kind: 'cron' | MessageSource): Actor => ({ name: `trigger:${kind}`, permissions: [] });

/**
 * A cron tick or an event has no caller to receive a refusal. So a pipeline that may not start is stored as failed in
 * `INIT`, with its data and the reason. It runs nothing, not even `onFailure`.
 */
export const startOrFail: typeof startPipeline = (plan, id, start, initiator, world) => {
  const { params = {} } = start;
  const attempt = () => {
    if (isJsonObject(params)) return startPipeline(plan, id, start, initiator, world);
    throw new Refusal('INVALID_PARAMS', "The event's data must be an object, to be the params.");
  };
  const started = start.refusal ?? catchRefusal(attempt);
  if (started instanceof Draft) return started;

  const given = isJsonObject(params) ? params : { data: params };
  const kept = jsonBytes(given) <= MAX_DATA_BYTES ? given : {};
  const unchecked = { ...plan, definition: { items: [] } };
  const pipeline = newPipeline(unchecked, id, { ...start, params: kept }, initiator, world);
  const draft = firstDraft(plan, pipeline, world);
  draft.update({
    phase: 'failed',
    endedAt: world.now,
    error: verbatim(draft, { ...(started instanceof Refusal ? failureOf(started) : started), category: 'invalid' }),
    ending: { phase: 'failed', beganAt: world.now, openChildren: 0, reached: true, neverStarted: true },
  });
  return draft;
};
