/** Tells the parts that act on a commit what it wrote. */

import type { Loop } from '../background/loop.ts';
import type { Broker } from '../broker/index.ts';
import { CANCELLATIONS_EXCHANGE } from '../broker/names.ts';
import { publicId } from '../common/ids.ts';
import { isAtRest } from '../common/statuses.ts';
import type { Pollers } from '../delivery/pollers.ts';
import type { Relay } from '../delivery/relay.ts';
import type { Draft } from '../engine/draft.ts';
import { isQueueTask } from '../engine/model.ts';
import { wakeAt } from '../engine/transitions/timers.ts';
import { isNewlyReleased } from '../store/commit/add-draft.ts';
import { digest } from '../store/coordination/idempotency.ts';
import type { Admission } from './loops/admission.ts';
import type { OutboxDispatcher } from './loops/outbox-dispatcher.ts';
import type { Replicas } from './replicas.ts';
import type { Waiters } from './waiters.ts';

interface Followers {
  broker: Broker | undefined;
  relay: Relay | undefined;
  pollers: Pollers | undefined;
  outboxDispatcher: OutboxDispatcher;
  admission: Admission;
  timers: Pick<Loop, 'runBy'>;
  waiters: Waiters;
  replicas: Replicas;
}

export function passOn(draft: Draft, followers: Followers): void {
  const { outboxDispatcher, admission, timers, waiters, replicas } = followers;
  const { pipeline } = draft;
  passOnTasks(draft, followers);
  for (const effect of draft.effects) {
    if (effect.kind === 'outbox') outboxDispatcher.post(effect);
    else if ('limit' in effect) admission.lookAt(digest(effect.limit.key));
  }
  timers.runBy(wakeAt(pipeline) ?? Infinity);
  if (isAtRest(pipeline.phase)) {
    waiters.cameToRest(pipeline);
    replicas.tell('atRest', pipeline.id);
  }
}

function passOnTasks(draft: Draft, { broker, relay, pollers, timers, replicas }: Followers): void {
  const taskIds: string[] = [];
  for (const task of draft.changedTasks.values()) {
    timers.runBy(task.dueAt ?? Infinity);
    if (!isQueueTask(task)) continue;
    if (task.status !== 'open') {
      relay?.forget(task.id);
      const wasOut = draft.storedTasks.get(task.id)?.status === 'open';
      if (wasOut && task.status === 'abandoned') taskIds.push(publicId('task', task.id));
    } else if (isNewlyReleased(draft, task)) {
      relay?.send(task);
      pollers?.wake(task.queueName);
      if (pollers) replicas.tell('released', task.queueName);
    }
  }
  if (taskIds.length > 0) broker?.broadcast(CANCELLATIONS_EXCHANGE, JSON.stringify({ taskIds }));
}
