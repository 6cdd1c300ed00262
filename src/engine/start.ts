import { durationMs } from '../common/duration.ts';
import type { Actor } from '../common/permissions.ts';
import { printOnce } from '../common/printed.ts';
import type { CompiledPlan } from '../plan/compile.ts';
import { assertMatchesSchema } from '../plan/json-schema.ts';
import { INITIAL_STATE } from '../plan/sources.ts';
import type { Start } from './commands.ts';
import { assertDataFits } from './data.ts';
import { Draft, type World } from './draft.ts';
import type { Pipeline } from './model.ts';
import { sendMarksToParent } from './secrets/relatives.ts';
import { secretsAtStart } from './secrets/taint.ts';
import { settle } from './settle.ts';
import { shift } from './shift.ts';
import { beginVisit } from './take-item.ts';

/** Creates a pipeline, and runs it until it has to wait. Throws a `Refusal` where it may not start. */
export function startPipeline(plan: CompiledPlan, id: string, start: Start, initiator: Actor, world: World): Draft {
  const { params = {}, toState } = start;
  const pipeline = newPipeline(plan, id, start, initiator, world);
  const draft = new Draft(plan, pipeline, new Map(), world);
  draft.beginCommand(initiator);
  sendMarksToParent(draft, start.secrets?.marks);
  if (toState === undefined) beginVisit(draft);
  // The params are already stored. They are passed again so that the item's own schema checks them.
  else shift(draft, { toState, params });
  settle(draft);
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
    correlationId,
    createdAt: start.createdAt ?? now,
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
