/** What a group of unfinished tasks waits for. */
import type { Reason } from '../../api/insight.ts';
import { publicId } from '../../common/model/ids.ts';
import { code, counted, fromNow, quotation, span } from '../../common/text/words.ts';
import { isoTime } from '../../common/time/duration.ts';
import { isChildTask, isForeignTask, isQueueTask, type Task } from '../../engine/model.ts';
import { mayHaveRun } from '../../engine/tasks/outcomes.ts';
import type { TaskGroup } from '../../store/queries/task-groups.ts';
import { onQueue } from './queue-reasons.ts';
import type { Explanation, Situation } from './situation.ts';

export function reasonForTasks(group: TaskGroup, situation: Situation): Reason {
  const { task, count, firstDueAt } = group;
  const [reasonCode, message] = explanationOf(group, situation);
  return {
    code: reasonCode,
    message,
    count,
    taskId: publicId('task', task.id),
    queueName: task.queueName ?? undefined,
    childId: task.child?.pipelineId && publicId('pipeline', task.child.pipelineId),
    dueAt: firstDueAt === null ? undefined : isoTime(firstDueAt),
  };
}

function explanationOf(group: TaskGroup, situation: Situation): Explanation {
  const { task, count } = group;
  const name = code(task.name);
  const what = count > 1 ? counted(count, `${name} task`) : task.role === 'undo' ? `the undo ${name}` : name;
  if (task.status === 'dead') return dead(group, what, situation);
  if (lacksHandler(task, situation.now)) return withoutHandler(group, what, situation);
  if (task.status === 'held') return held(group, what, situation);

  const waiting = `Waiting ${span(situation.now - (task.releasedAt ?? task.createdAt))} for`;
  if (!isQueueTask(task)) {
    const plan = code(task.child?.plan.name ?? task.name);
    const children = count > 1 ? `${counted(count, 'child pipeline')} of ${plan}` : `its child pipeline ${plan}`;
    return ['AWAITING_CHILD', `${waiting} ${children} to ${task.role === 'undo' ? 'undo its work' : 'end'}.`];
  }
  const [reasonCode, condition] = onQueue(group, task.queueName, situation);
  const attempt = task.attempt > 1 && count === 1 ? ` This is attempt ${task.attempt}.` : '';
  const timeout =
    group.firstDueAt === null
      ? ''
      : ` ${count > 1 ? 'The first' : 'It'} times out ${fromNow(group.firstDueAt, situation.now)}.`;
  return [reasonCode, `${waiting} ${what}${placeOf(task)}${condition}${attempt}${timeout}`];
}

/** A consumer that lacks the handler says so at once. After this long, another has the task, or nobody is consuming. */
const OFFER_ANSWERED_MS = 1000;

function lacksHandler({ status, heldBy, unhandledSince, releasedAt = 0, startedAt }: Task, now: number): boolean {
  if (status === 'held') return heldBy === 'handler';
  return unhandledSince !== undefined && startedAt === undefined && now - releasedAt < OFFER_ANSWERED_MS;
}

function withoutHandler({ task, count }: TaskGroup, what: string, { now }: Situation): Explanation {
  const where = `${what}${placeOf(task)}`;
  const cause = `no consumer that was offered it has a handler for ${code(task.addressName ?? '')}`;
  const outlook = `Start one that has. ${count > 1 ? 'They are' : 'It is'} offered again until then, which spends no attempt.`;
  return ['NO_CONSUMERS', `Waiting ${span(now - (task.unhandledSince ?? now))} for ${where}, but ${cause}. ${outlook}`];
}

const capitalised = (text: string) => text.replace(/^t/, 'T');

function dead({ task, count }: TaskGroup, what: string, { redactor, pipeline }: Situation): Explanation {
  const cause = quotation(redactor.failure(task.error));
  const attempts = task.attempt > 0 && !isChildTask(task) ? ` after ${counted(task.attempt, 'attempt')}` : '';
  const death =
    count > 1
      ? `${what} are dead. The first failed with: ${cause}`
      : `${capitalised(what)} is dead${attempts}: ${cause}`;
  const advice =
    task.claimId !== undefined && mayHaveRun(task)
      ? 'It was claimed, and may have run: check before you retry it with `rerun`.'
      : isForeignTask(task) && mayHaveRun(task)
        ? 'Its service may have done the work: check before you retry it.'
        : `Mend the cause, then retry ${count > 1 ? 'the pipeline' : 'it'}.`;
  return ['TASK_DEAD', pipeline.phase === 'stuck' ? `${death} ${advice}` : death];
}

function held({ task, count, firstDueAt }: TaskGroup, what: string, { redactor, now }: Situation): Explanation {
  if (task.heldBy === 'retry') {
    const [cause, when] = [quotation(redactor.failure(task.error)), fromNow(firstDueAt ?? now, now)];
    const attempts = task.policy?.retry && ` of ${task.policy.retry.maxAttempts + (task.forgivenAttempts ?? 0)}`;
    const message =
      count > 1
        ? `${what} are to be tried again, the next ${when}. The first failed with: ${cause}`
        : `Attempt ${task.attempt + 1}${attempts ?? ''} of ${what} goes out ${when}. The last one failed with: ${cause}`;
    return ['RETRY_SCHEDULED', message];
  }
  const isHeld = `${capitalised(what)} ${count > 1 ? 'are' : 'is'} held back`;
  const limit = limitOf(task);
  return limit ? ['HELD_BY_LIMIT', `${isHeld} by ${limit}.`] : ['PAUSED', `${isHeld} until the pipeline is resumed.`];
}

function placeOf({ queueName, policy, shownRoutingKey }: Task): string {
  const { exchange, routingKey } = policy?.amqp ?? {};
  if (exchange === undefined) return queueName === null ? '' : ` on queue ${code(queueName)}`;
  const key = shownRoutingKey ?? routingKey;
  return ` on exchange ${code(exchange)}${key ? ` with the routing key ${code(key)}` : ''}`;
}

function limitOf(task: Task): string | undefined {
  const { heldBy, policy } = task;
  const where = placeOf({ ...task, shownRoutingKey: undefined });
  if (heldBy === 'maxParallel') return '`maxParallel`, until others of the same list finish';
  if (heldBy === 'concurrency') return `a limit of ${policy?.concurrency?.max} at a time${where}`;
  if (heldBy === 'rate') return `a limit of ${policy?.rate?.max} in ${span(policy?.rate?.perMs ?? 0)}${where}`;
  return undefined;
}
