/** Releases a held task: it asks for a permit under each of its limits in turn, and then opens as a new attempt. */

import type { JsonObject } from '../../common/json/exact.ts';
import type { Draft } from '../draft.ts';
import { stackForUndo } from '../ending/undo-stack.ts';
import { type Child, isChildTask, isForeignTask, type LimitKind, type Task } from '../model.ts';
import { stopsWithPipeline } from '../operator/retry.ts';
import { originOf } from '../transitions/keys.ts';
import { moveTask, returnPermit } from './move.ts';
import { mayHaveRun } from './outcomes.ts';
import { attemptDueAt } from './policy.ts';

// Rate comes last, so that its permit is used the moment that it is granted.
const LIMIT_KINDS: LimitKind[] = ['concurrency', 'rate'];

export function release(draft: Draft, taskId: string): void {
  const { pausedAt, ending } = draft.pipeline;
  const isAboutToBeStopped = ending?.stopsBefore && stopsWithPipeline(draft.task(taskId), ending.phase);
  if (pausedAt !== undefined || isAboutToBeStopped) {
    // This returns its permits, so that pipelines which are not paused can use them.
    moveTask(draft, taskId, 'held', { heldBy: 'pause' });
    return;
  }
  const { policy, permits } = draft.task(taskId);
  for (const kind of LIMIT_KINDS) {
    const limit = policy?.[kind];
    if (!limit || permits?.[kind]) continue;
    const id = draft.world.newId();
    draft.effects.push({ kind: 'permitAsked', id, taskId, limit });
    draft.updateTask(taskId, { heldBy: kind, dueAt: undefined, permits: { ...permits, [kind]: id } });
    return;
  }
  open(draft, taskId);
}

/** Call it before releasing many stored tasks. */
export function readAheadForRelease(draft: Draft, tasks: Task[]): void {
  const starting = tasks.filter(({ child }) => child && (child.pipelineId === undefined || child.neverStarted));
  draft.readAhead(starting.flatMap(({ payload, child }) => [payload, ...Object.values(child?.plan ?? {})]));
}

export function admit(draft: Draft, task: Task, { permitId }: { taskId: string; permitId: string }): void {
  if (LIMIT_KINDS.some((kind) => task.heldBy === kind && task.permits?.[kind] === permitId)) release(draft, task.id);
}

function open(draft: Draft, taskId: string): void {
  const { attempt, policy, createdAt } = draft.task(taskId);
  const times = { releasedAt: draft.now === createdAt ? undefined : draft.now, dueAt: attemptDueAt(policy, draft.now) };
  const task = moveTask(draft, taskId, 'open', { attempt: attempt + 1, ...times });
  if (attempt > 0 && isForeignTask(task)) {
    const repeatsAttempt = mayHaveRun(task) ? (task.repeatsAttempt ?? attempt) : undefined;
    // What the last attempt had answered in part is not this one's result.
    draft.updateTask(taskId, { repeatsAttempt, result: undefined });
  }
  returnPermit(draft, taskId, 'rate', true);
  if (isChildTask(task)) openChild(draft, task, task.child);
  else if (task.undo) stackForUndo(draft, taskId);
}

/** A child that exists is asked to undo its work or to resume, and never started again. */
function openChild(draft: Draft, task: Task, child: Child): void {
  const { plan, pipelineId, retries, rerun } = child;
  if (pipelineId === undefined || child.neverStarted) {
    startChild(draft, task, child);
    return;
  }
  const asked = { pipelineId, parentId: draft.pipeline.id, taskId: task.id };
  const outboxMessage =
    task.role === 'undo'
      ? ({ op: 'undoChild', ...asked, retries } as const)
      : ({ op: 'retryChild', ...asked, retries: (retries ?? 0) + 1, rerun } as const);
  draft.updateTask(task.id, { child: { plan, pipelineId, retries: outboxMessage.retries, running: true } });
  draft.post(outboxMessage);
}

export function startChild(draft: Draft, task: Task, { plan }: Child): void {
  const { id, initiator } = draft.pipeline;
  const pipelineId = draft.world.newId();
  const parent = { pipelineId: id, taskId: task.id, depth: childDepth(draft, task) };
  const params = draft.read(task.payload ?? {}) as JsonObject;
  const whole = 'definition' in plan ? { name: plan.name, definition: draft.read(plan.definition) } : plan;
  draft.updateTask(task.id, { child: { plan, pipelineId, running: true } });
  // A plan that continues as new would otherwise make one endless trace.
  const trace = parent.depth > 0 ? task.trace : undefined;
  const originId = continuesParent(draft, task, plan) ? originOf(draft.pipeline) : task.id;
  // The outbox message gets the child's id, so that a later cancel can name it in `afterId`.
  draft.post(
    {
      op: 'startChild',
      pipelineId,
      plan: whole,
      params,
      secrets: task.childSecrets,
      parent,
      originId,
      initiator,
      trace,
    },
    { id: pipelineId },
  );
}

/** Whether signals treat the child as its parent: the parent continues as new, or runs it once as an inline branch. */
function continuesParent({ pipeline, state }: Draft, { role, element }: Task, plan: Child['plan']): boolean {
  if (element) return false;
  return 'definition' in plan ? !state.isInLoop : role === 'detached' && plan.name === pipeline.planName;
}

/** A detached child starts again at depth 0, so that a plan can continue as new for ever. */
export function childDepth(draft: Draft, { role }: Pick<Task, 'role'>): number {
  return role === 'detached' || role === 'hook' ? 0 : (draft.pipeline.parent?.depth ?? 0) + 1;
}
