/** Why a pipeline waits, from the database and the broker together. */
import { REASON_CODES, type Reason, type WhyAnswer } from '../../api/insight.ts';
import { isoTime } from '../../common/duration.ts';
import { publicId } from '../../common/ids.ts';
import type { Actor } from '../../common/permissions.ts';
import { hasEnded } from '../../common/statuses.ts';
import { code, quotation, span } from '../../common/words.ts';
import { isQueueTask, type Outline, type Task } from '../../engine/model.ts';
import { isBlocking } from '../../engine/tasks/move.ts';
import { type CompiledState, hasForm } from '../../plan/compile.ts';
import type { Redactor } from '../../redaction/redactor.ts';
import { findSignals, SIGNAL_PAGE } from '../../store/coordination/signals.ts';
import type { Queryable } from '../../store/database/index.ts';
import { listenedAddresses } from '../../store/pipelines/lookups.ts';
import { findChildIn } from '../../store/queries/pipelines.ts';
import type { TaskGroup } from '../../store/queries/task-groups.ts';
import { readTaskGroups } from '../../store/queries/task-groups.ts';
import { inspectQueues, type Sources } from './sources.ts';
import { allowedShifts, reasonsInState } from './state-reasons.ts';
import { reasonForTasks, type Surroundings } from './task-reasons.ts';

export async function explain(
  sources: Sources,
  pipeline: Outline,
  readRedactor: () => Promise<Redactor>,
  actor: Actor,
): Promise<WhyAnswer> {
  const { database, broker, runtime } = sources;
  const now = database.now();
  const [plan, allGroups] = await Promise.all([
    runtime.plans.get(pipeline.planId),
    readTaskGroups(database, pipeline.id, now),
  ]);
  const state = plan.states.get(pipeline.state);
  if (!state) throw new Error(`Pipeline ${pipeline.id} is in a state that its plan lacks`);

  const groups = allGroups.filter(({ task }) => task.status !== 'dead' || isInTheWay(task, pipeline));
  const queueNames = groups.flatMap(({ task }) => (task.status === 'open' && task.queueName) || []);
  const queues = broker && (await inspectQueues(broker, queueNames));
  const around: Surroundings = {
    ...{ pipeline, redactor: await readRedactor(), now },
    broker: broker && queues && { canPublish: broker.canPublish, queues },
    keyedSignals: await findSignals(
      database,
      listenedAddresses(pipeline).map((address) => ({ address })),
      SIGNAL_PAGE,
    ),
    isPolled: (queueName) => runtime.isPolled(queueName),
  };

  const reasonsOf = (isAside: boolean) =>
    groups
      .filter(({ task }) => holdsNothingUp(task, pipeline) === isAside)
      .filter((group) => !isAside || isStillToBeDone(group, around))
      .map((group) => reasonForTasks(group, around));
  const hasDeadTask = groups.some(
    ({ task }) => task.status === 'dead' && task.error?.message === pipeline.problem?.message,
  );
  const main = mostPressingFirst([
    ...reasonsInState(state, around, hasDeadTask),
    ...(await childReasons(database, pipeline, groups)),
    ...reasonsOf(false),
  ]);
  const aside = mostPressingFirst(reasonsOf(true)).map((reason) => ({
    ...reason,
    message: `${reason.message} This does not hold the pipeline up.`,
  }));
  return {
    summary: hasEnded(pipeline.phase) ? ending(around) : summaryOf(main, state, around),
    reasons: [...main, ...aside],
    shifts: allowedShifts(state, around, actor),
    phase: pipeline.phase,
    state: pipeline.state,
    sequence: pipeline.sequence,
    enteredAt: isoTime(pipeline.enteredAt),
  };
}

/** What its own tasks do not show: a child that needs a person, or that it has cancelled and still waits for. */
async function childReasons(database: Queryable, pipeline: Outline, groups: TaskGroup[]): Promise<Reason[]> {
  const isStopping = Boolean(pipeline.ending?.openChildren);
  if (!isStopping && !groups.some(({ task }) => task.child?.running && !holdsNothingUp(task, pipeline))) return [];
  const stuckId = await findChildIn(database, pipeline.id, 'stuck');
  const id = stuckId ?? (isStopping ? await findChildIn(database, pipeline.id, 'compensating') : undefined);
  if (id === undefined) return [];
  const childId = publicId('pipeline', id);
  const condition = stuckId ? 'is stuck, and needs a person' : 'is undoing its work';
  return [{ code: 'AWAITING_CHILD', message: `Its child pipeline ${code(childId)} ${condition}.`, childId }];
}

function isInTheWay(task: Task, { ending, phase }: Outline): boolean {
  return ending ? task.id === ending.undoTaskId : isBlocking(task) && !hasEnded(phase);
}

function holdsNothingUp({ role, sequence, child }: Task, pipeline: Outline): boolean {
  if (role === 'undo' || child?.cancelling) return false;
  return role === 'detached' || role === 'hook' || sequence < pipeline.sequence || hasEnded(pipeline.phase);
}

/** A consumer need not report a task that nothing waits for, so one that has left its queue counts as done. */
function isStillToBeDone({ task, isSent, firstDueAt }: TaskGroup, { broker }: Surroundings): boolean {
  if (task.status !== 'open' || !isQueueTask(task) || !isSent || firstDueAt !== null) return true;
  const queue = broker?.queues.get(task.queueName);
  return typeof queue === 'object' && queue.messages > 0;
}

function mostPressingFirst(reasons: Reason[]): Reason[] {
  return reasons.sort((left, right) => REASON_CODES.indexOf(left.code) - REASON_CODES.indexOf(right.code));
}

function summaryOf(reasons: Reason[], state: CompiledState, { pipeline }: Surroundings): string {
  // Where a person decides, the tasks that nothing awaits only tell them so.
  const isUpToPerson = hasForm(state) && !state.awaitsTasks;
  const first = reasons.find((reason) => !(isUpToPerson && reason.code === 'AWAITING_CONSUMER'));
  const undoing = reasons.find((reason) => reason.code === 'COMPENSATING');
  if (undoing && undoing !== first) return `${undoing.message} ${first?.message}`;
  if (first?.code === 'TASK_DEAD' && pipeline.phase === 'stuck')
    return `Stuck in ${code(pipeline.state)}. ${first.message}`;
  // Its tasks were read a moment after it, and have finished meanwhile.
  return first?.message ?? `Moving on from ${code(pipeline.state)}.`;
}

function ending({ pipeline: { phase, state, createdAt, endedAt, error }, redactor, now }: Surroundings): string {
  const when = `in ${code(state)} ${span(now - (endedAt ?? now))} ago, after ${span((endedAt ?? now) - createdAt)}`;
  if (phase === 'completed') return `Completed ${when}.`;
  return `${phase === 'failed' ? 'Failed' : 'Cancelled'} ${when}: ${quotation(redactor.failure(error))}`;
}
