/** Why a pipeline waits, from the database and the broker together. */
import { REASON_CODES, type Reason, type WhyAnswer } from '../../api/insight.ts';
import { publicId } from '../../common/model/ids.ts';
import type { Actor } from '../../common/model/permissions.ts';
import { hasEnded } from '../../common/model/statuses.ts';
import { code, quotation, span } from '../../common/text/words.ts';
import { isoTime } from '../../common/time/duration.ts';
import { answerFormatOf, isQueueTask, type Outline, type Task } from '../../engine/model.ts';
import { isBlocking } from '../../engine/tasks/move.ts';
import { type CompiledState, hasForm } from '../../plan/compile.ts';
import type { Redactor } from '../../redaction/redactor.ts';
import { findSignals, SIGNAL_PAGE, signalAddress } from '../../store/coordination/signals.ts';
import type { Queryable } from '../../store/database/index.ts';
import { findChildIn } from '../../store/queries/pipelines.ts';
import { readTaskGroups, type TaskGroup } from '../../store/queries/task-groups.ts';
import type { Situation } from './situation.ts';
import { inspectQueues, type Sources } from './sources.ts';
import { allowedShifts, reasonsInState } from './state-reasons.ts';
import { reasonForTasks } from './task-reasons.ts';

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

  const groups = allGroups.filter(({ task }) => task.status !== 'dead' || blocksPipeline(task, pipeline));
  const queueNames = groups.flatMap(({ task }) => (task.status === 'open' && task.queueName) || []);
  const formats = groups.flatMap(({ task }) => (task.status === 'open' && answerFormatOf(task)) || []);
  const queues = broker && (await inspectQueues(broker, [...queueNames, ...formats.map(broker.answerQueueOf)]));
  const situation: Situation = {
    ...{ pipeline, redactor: await readRedactor(), now },
    broker: broker && queues && { canPublish: broker.canPublish, queues, answerQueueOf: broker.answerQueueOf },
    keyedSignals: await findSignals(
      database,
      (pipeline.visit.signalKeys ?? []).map(({ name, key }) => ({ address: signalAddress(name, key), after: 0 })),
      SIGNAL_PAGE,
      0,
    ),
    isPolled: (queueName) => runtime.isPolled(queueName),
  };

  const reasonsOf = (inBackground: boolean) =>
    groups
      .filter(({ task }) => isBackground(task, pipeline) === inBackground)
      .filter((group) => !inBackground || isStillToBeDone(group, situation))
      .map((group) => reasonForTasks(group, situation));
  const hasDeadTask = groups.some(
    ({ task }) => task.status === 'dead' && task.error?.message === pipeline.problem?.message,
  );
  const main = mostPressingFirst([
    ...reasonsInState(state, situation, hasDeadTask),
    ...(await childReasons(database, pipeline, groups)),
    ...reasonsOf(false),
  ]);
  const background = mostPressingFirst(reasonsOf(true)).map((reason) => ({
    ...reason,
    message: `${reason.message} This does not hold the pipeline up.`,
  }));
  return {
    summary: hasEnded(pipeline.phase)
      ? [ending(situation), ...main.slice(0, 1).map(({ message }) => message)].join(' ')
      : summaryOf(main, state, situation),
    reasons: [...main, ...background],
    shifts: allowedShifts(state, situation, actor),
    phase: pipeline.phase,
    state: pipeline.state,
    sequence: pipeline.sequence,
    enteredAt: isoTime(pipeline.enteredAt),
  };
}

/** Reasons that the pipeline's own tasks do not show: a child that is stuck, or a cancelled one that is still undoing. */
async function childReasons(database: Queryable, pipeline: Outline, groups: TaskGroup[]): Promise<Reason[]> {
  const isStopping = Boolean(pipeline.ending?.openChildren);
  if (!isStopping && !groups.some(({ task }) => task.child?.running && !isBackground(task, pipeline))) return [];
  const stuckId = await findChildIn(database, pipeline.id, 'stuck');
  const id = stuckId ?? (isStopping ? await findChildIn(database, pipeline.id, 'compensating') : undefined);
  if (id === undefined) return [];
  const childId = publicId('pipeline', id);
  const condition = stuckId ? 'is stuck, and needs a person' : 'is undoing its work';
  return [{ code: 'AWAITING_CHILD', message: `Its child pipeline ${code(childId)} ${condition}.`, childId }];
}

function blocksPipeline(task: Task, { ending, phase }: Outline): boolean {
  return ending ? task.id === ending.undoTaskId : isBlocking(task) && !hasEnded(phase);
}

function isBackground({ role, sequence, child }: Task, pipeline: Outline): boolean {
  if (role === 'undo' || child?.cancelling) return false;
  return role === 'detached' || role === 'hook' || sequence < pipeline.sequence || hasEnded(pipeline.phase);
}

/** A consumer need not report a task that nothing waits for, so one that has left its queue counts as done. */
function isStillToBeDone({ task, isSent, firstDueAt }: TaskGroup, { broker }: Situation): boolean {
  if (task.status !== 'open' || !isQueueTask(task) || !isSent || firstDueAt !== null) return true;
  const queue = broker?.queues.get(task.queueName);
  return typeof queue === 'object' && queue.messages > 0;
}

function mostPressingFirst(reasons: Reason[]): Reason[] {
  return reasons.sort((left, right) => REASON_CODES.indexOf(left.code) - REASON_CODES.indexOf(right.code));
}

function summaryOf(reasons: Reason[], state: CompiledState, { pipeline }: Situation): string {
  // In a state with a form, tasks that nothing awaits only notify the person, so they are not the main reason.
  const isUpToPerson = hasForm(state) && !state.awaitsTasks;
  const first = reasons.find((reason) => !(isUpToPerson && reason.code === 'AWAITING_CONSUMER'));
  const undoing = reasons.find((reason) => reason.code === 'COMPENSATING');
  if (undoing && undoing !== first) return `${undoing.message} ${first?.message}`;
  if (first?.code === 'TASK_DEAD' && pipeline.phase === 'stuck')
    return `Stuck in ${code(pipeline.state)}. ${first.message}`;
  // With no reason left, the pipeline's tasks finished between the reading of the pipeline and of its tasks.
  return first?.message ?? `Moving on from ${code(pipeline.state)}.`;
}

function ending({ pipeline: { phase, state, createdAt, endedAt, error }, redactor, now }: Situation): string {
  const when = `in ${code(state)} ${span(now - (endedAt ?? now))} ago, after ${span((endedAt ?? now) - createdAt)}`;
  if (phase === 'completed') return `Completed ${when}.`;
  return `${phase === 'failed' ? 'Failed' : 'Cancelled'} ${when}: ${quotation(redactor.failure(error))}`;
}
