/** Where an open task's message is. Each message is the rest of a sentence that begins "Waiting for … on queue `name`". */
import type { QueueState } from '../../broker/index.ts';
import { code, counted, fromNow, span } from '../../common/text/words.ts';
import { answerFormatOf } from '../../engine/model.ts';
import type { TaskGroup } from '../../store/queries/task-groups.ts';
import type { Explanation, Situation } from './situation.ts';

const pronouns = ({ count }: TaskGroup) =>
  count > 1 ? { it: 'them', itsMessage: 'their messages' } : { it: 'it', itsMessage: 'its message' };

const contentsOf = ({ messages, consumers }: Exclude<QueueState, string>) =>
  `, which has ${counted(messages, 'message')} and ${counted(consumers, 'consumer')}.`;

export function onQueue(group: TaskGroup, name: string, situation: Situation): Explanation {
  const { broker, now } = situation;
  const { amqp } = group.task.policy ?? {};
  if (amqp && !broker)
    return ['UNDELIVERABLE', ', but only RabbitMQ can deliver its message, and the service has none. Set `AMQP_URL`.'];
  // Which queues an exchange leads to is not known.
  const queue = amqp?.exchange && broker?.canPublish ? undefined : broker && (broker.queues.get(name) ?? 'unreachable');
  if (broker?.canPublish && group.refusal !== null) {
    const outlook = 'The database keeps it, and it goes out once the cause is mended.';
    return [
      'UNDELIVERABLE',
      `, but RabbitMQ does not take ${group.count > 1 ? 'the' : 'its'} message: ${group.refusal}. ${outlook}`,
    ];
  }
  const unread = group.isSent && unreadAnswerQueue(group, situation);
  if (unread)
    return ['NO_CONSUMERS', `, but no replica can read the answers in ${code(unread)}. The service's log says why.`];
  if (group.overdueSince !== null) return ['OVERDUE', overdue(group, queue, now - group.overdueSince)];
  if (group.task.claimId !== undefined)
    return ['AWAITING_CONSUMER', '. A consumer has claimed it, and has not reported yet.'];
  return broker ? inBroker(group, queue, broker.canPublish) : awaitingPoll(group, situation.isPolled(name), now);
}

/** A format's answer queue is first consumed a moment after its first message has gone out. */
const CONSUMED_WITHIN_MS = 5000;

function unreadAnswerQueue({ task }: TaskGroup, { broker, now }: Situation): string | undefined {
  const format = answerFormatOf(task);
  if (!format || !broker?.canPublish || now - (task.releasedAt ?? task.createdAt) < CONSUMED_WITHIN_MS)
    return undefined;
  const name = broker.answerQueueOf(format);
  const queue = broker.queues.get(name);
  return typeof queue === 'object' && queue.consumers > 0 ? undefined : name;
}

function overdue(group: TaskGroup, queue: QueueState | undefined, silentMs: number): string {
  const { it, itsMessage } = pronouns(group);
  const where =
    typeof queue === 'object'
      ? contentsOf(queue)
      : { missing: ', which is gone.', unreachable: ', and RabbitMQ cannot be reached.', none: '.' }[queue ?? 'none'];
  const silence = `${where} There has been no report or heartbeat for ${span(silentMs)}.`;
  if (group.task.claimId !== undefined)
    return `${silence} A consumer claimed it, so it may have run: find out, and then report it by hand.`;
  if (queue === 'unreachable') return silence;
  if (!group.isSent) return `${silence} Consumers have polled ${it}, and none has finished.`;
  if (group.task.policy?.mustClaim)
    return `${silence} No consumer has claimed ${it}, so nothing has run. \`POST /task/resend\` sends ${it} again.`;
  const cause = group.isTaken
    ? `A consumer had begun ${it}, and may have done the work, or may hang.`
    : `A consumer may still hold ${it}, or have dropped ${it}; the broker may have lost ${itsMessage}; or a report may be parked.`;
  return `${silence} ${cause} Find out which, before you report ${it} with \`POST /task/complete\` or \`/task/fail\`.`;
}

function awaitingPoll(group: TaskGroup, isPolled: boolean, now: number): Explanation {
  const { isSent, leasedUntil } = group;
  const { it, itsMessage } = pronouns(group);
  if (isSent)
    return [
      'NO_CONSUMERS',
      `, but ${itsMessage} went to a broker that the service no longer uses. \`POST /task/resend\` sends ${it} again.`,
    ];
  if (leasedUntil !== null)
    return [
      'AWAITING_CONSUMER',
      `. A consumer has taken ${it}, on a lease that runs out ${fromNow(leasedUntil, now)}.`,
    ];
  return isPolled
    ? ['AWAITING_CONSUMER', `. Its consumers have not got to ${it} yet.`]
    : ['NO_CONSUMERS', ', which no consumer has polled lately. Without a broker, tasks wait for `POST /task/poll`.'];
}

function inBroker(group: TaskGroup, queue: QueueState | undefined, canPublish: boolean): Explanation {
  const { isSent, isTaken } = group;
  const { it, itsMessage } = pronouns(group);
  if (queue === 'unreachable' || (!isSent && !canPublish)) {
    const trouble =
      queue === 'unreachable' ? 'cannot be reached' : 'takes no messages now, as under a memory or disk alarm';
    const outlook = isSent
      ? `It was given ${itsMessage} earlier.`
      : `The database keeps ${itsMessage} until RabbitMQ is back.`;
    return ['BROKER_DOWN', `, but RabbitMQ ${trouble}. ${outlook}`];
  }
  if (!queue) return ['AWAITING_CONSUMER', isSent ? `. RabbitMQ has routed ${itsMessage} to a queue.` : '.'];
  if (queue === 'missing')
    return ['NO_CONSUMERS', isSent ? `, which is gone, and ${itsMessage} with it.` : ', which does not exist yet.'];
  const contents = contentsOf(queue);
  if (isTaken && queue.consumers > 0)
    return ['AWAITING_CONSUMER', `${contents} A consumer has sent a heartbeat for ${it}, and has not reported yet.`];
  if (!isSent || queue.messages > 0) return [queue.consumers > 0 ? 'AWAITING_CONSUMER' : 'NO_CONSUMERS', contents];
  // The broker does not say whether a message that has left its queue went to a consumer.
  return queue.consumers > 0
    ? ['AWAITING_CONSUMER', `${contents} So a consumer has ${it} and has not reported yet, or ${itsMessage} got lost.`]
    : ['NO_CONSUMERS', `${contents} So ${itsMessage} got lost, or a consumer left without reporting.`];
}
