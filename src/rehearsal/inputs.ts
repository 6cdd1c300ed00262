/** Applies a recorded input. It was accepted once, so only what a plan can change is checked again. */

import { jsonEquals } from '../common/json/canonical.ts';
import { type JsonObject, own } from '../common/json/exact.ts';
import { REJECTED, Refusal } from '../common/model/errors.ts';
import { addParams, setResult } from '../engine/data.ts';
import { catchRefusal, type Draft } from '../engine/draft.ts';
import { cancel } from '../engine/ending/begin.ts';
import type { Task } from '../engine/model.ts';
import { force } from '../engine/operator/act.ts';
import { migrate } from '../engine/operator/migrate.ts';
import { pause, resume } from '../engine/operator/pause.ts';
import { reopen, resendUnfinished } from '../engine/operator/retry.ts';
import { failureOf, isUnderWay } from '../engine/phase.ts';
import { DEADLINE_PASSED, settle } from '../engine/settle.ts';
import { requireManualItem, takeManualItem } from '../engine/shift.ts';
import { rejectionOf } from '../engine/tasks/answers.ts';
import { moveTask } from '../engine/tasks/move.ts';
import { endAsDead, succeed } from '../engine/tasks/outcomes.ts';
import { queueSignal } from '../engine/transitions/signals.ts';
import type { CompiledPlan, CompiledState } from '../plan/compile.ts';
import { assertMatchesSchema } from '../plan/json-schema.ts';
import type { Player } from './player.ts';
import type { Input, ShiftInput } from './script.ts';

export interface Context {
  player: Player;
  /** How the pipeline stood under its own plan when the input came. */
  past: { state: CompiledState; hadEnded: boolean };
  /** This plan's name for a state, as that was called in the given visit. */
  stateName(recorded: string, sequence: number): string;
  /** Only the original plans migrate. */
  planById?: (id: string) => CompiledPlan;
}

export function applyInput(draft: Draft, input: Input, context: Context): void {
  const { sequence } = draft.pipeline;
  if ('task' in input) applyToTask(draft, input, context.player);
  else if (input.op === 'shift') shiftAsRecorded(draft, input, context);
  else if (input.op === 'retry') {
    // Only the retry tells that a deadline had passed.
    const wasOverdue = input.error?.code === DEADLINE_PASSED.code;
    if (wasOverdue) settle(draft);
    const { ending } = draft.pipeline;
    if (ending && (context.past.hadEnded || wasOverdue) && !draft.state.isFinal) reopen(draft, ending);
    if (isUnderWay(draft.pipeline)) resendUnfinished(draft, true);
  } else if (!isUnderWay(draft.pipeline)) return;
  else if (input.op === 'signal') {
    const { name, payload, expiresAt, lacks } = input;
    const permissions = draft.plan.signals.get(name)?.flatMap(({ requires }) => requires ?? []) ?? [];
    const sender = { name: '', permissions: permissions.filter((each) => !lacks?.includes(each)) };
    queueSignal(draft, { id: draft.world.newId(), name, payload, expiresAt, sender });
  } else if (input.op === 'force') {
    if (input.sequence === sequence)
      force(draft, { toState: context.stateName(input.toState, sequence + 1), skip: true });
  } else if (input.op !== 'migrate') ({ pause, resume, cancel })[input.op](draft, {});
  else if (context.planById) migrate(draft, context.planById(input.planId), input);
  else draft.updateVisit({ halted: undefined });
}

type TaskInput = Extract<Input, { task: string }>;

/** Where the plan has changed the task's `failWhen`, the recorded reply may now have the other outcome. */
function judgedAgain(draft: Draft, task: Task, input: TaskInput, player: Player): TaskInput {
  const isRejection = input.op === 'die' && input.error.code === REJECTED;
  const reply = isRejection ? input.error.details : input.op === 'succeed' ? input.result : undefined;
  const failWhenOf = (each?: Pick<Task, 'policy'>) => each?.policy?.amqp?.failWhen;
  if (reply === undefined || failWhenOf(task) === failWhenOf(player.recordedTask(input.task))) return input;
  const outcome = catchRefusal(() => rejectionOf(draft, task, reply));
  const error = outcome instanceof Refusal ? failureOf(outcome) : outcome;
  return error
    ? { op: 'die', task: input.task, error }
    : { op: 'succeed', task: input.task, result: reply, setsResult: true };
}

function applyToTask(draft: Draft, recorded: TaskInput, player: Player): void {
  const task = player.unfinishedTask(draft, recorded.task);
  if (!task) return;
  const { id, status } = task;
  const input = judgedAgain(draft, task, recorded, player);
  if (input.op === 'succeed') {
    draft.updateTask(id, { result: input.result });
    succeed(draft, id, input.setsResult ? (input.result ?? null) : undefined);
    return;
  }
  if (status === 'dead') moveTask(draft, id, 'held');
  if (input.op !== 'die') return;
  const { error, awaitsPerson, needsPerson } = input;
  endAsDead(draft, id, { error, awaitsPerson, policy: { mustClaim: needsPerson }, outcomeUnknown: needsPerson });
}

/** The params that the request brought, without those that its item set. */
export function givenParams(
  { transaction: { toState, alsoGiven }, params }: ShiftInput,
  { past }: Context,
): JsonObject {
  const set = past.state.manual.get(toState)?.set;
  return Object.fromEntries(
    Object.entries(params).filter(([key]) => own(set, key) === undefined || alsoGiven?.includes(key)),
  );
}

/** The caller's permissions are not on record, so they are not checked. Nor is a schema that has not changed. */
function shiftAsRecorded(draft: Draft, input: ShiftInput, context: Context): void {
  const { transaction, result } = input;
  const { sequence, pausedAt, visit, results } = draft.pipeline;
  const given = givenParams(input, context);
  const toState = context.stateName(transaction.toState, transaction.sequence);
  // Where this plan has left by itself, later guards should still see what the request brought.
  if (sequence >= transaction.sequence) addParams(draft, given);
  else if (!isUnderWay(draft.pipeline)) return;
  else if (pausedAt !== undefined)
    draft.updateVisit({ keptShift: { id: draft.world.newId(), toState, params: given, actor: draft.actor } });
  else {
    const item = requireManualItem(draft, toState);
    const pastItem = context.past.state.manual.get(transaction.toState);
    const hasChanged = (field: 'params' | 'form') => !jsonEquals(item[field] ?? null, pastItem?.[field] ?? null);
    if (item.params && hasChanged('params'))
      assertMatchesSchema(item.params, { ...mayHaveBeenSent(draft, item.params), ...given }, 'params');
    if (result !== undefined) {
      if (item.form && hasChanged('form')) assertMatchesSchema(item.form, result, 'result');
      // A task, a signal or an `assign` may have given the result that is named after the state.
      const isSet = visit.newResults?.includes(toState) && jsonEquals(own(results, toState) ?? null, result);
      if (!isSet) setResult(draft, toState, result);
    }
    takeManualItem(draft, item, given);
  }
}

/** A transaction lists new keys only, and the request may have repeated old ones. An init sent them all. */
function mayHaveBeenSent({ pipeline: { params, sequence, enteredAt }, now }: Draft, schema: JsonObject): JsonObject {
  if (sequence === 0 && now === enteredAt) return params;
  const required = Array.isArray(schema.required) ? schema.required : [];
  return Object.fromEntries(Object.entries(params).filter(([key]) => required.includes(key)));
}
