/** Starts the runtime's parts, tells them of each commit, and stops them in order. */

import type { Context } from '../background/loop.ts';
import type { Broker } from '../broker/index.ts';
import { CANCELLATIONS_EXCHANGE } from '../broker/names.ts';
import { Refusal } from '../common/model/errors.ts';
import { publicId } from '../common/model/ids.ts';
import { isAtRest } from '../common/model/statuses.ts';
import { Answers } from '../delivery/answers.ts';
import { Generations } from '../delivery/generations.ts';
import { Pollers } from '../delivery/pollers.ts';
import { Relay } from '../delivery/relay.ts';
import { Replies } from '../delivery/replies.ts';
import { Watcher } from '../delivery/watcher.ts';
import type { Draft } from '../engine/draft.ts';
import type { Effect } from '../engine/effects.ts';
import type { Task } from '../engine/model.ts';
import { isQueueTask } from '../engine/model.ts';
import { wakeAt } from '../engine/transitions/timers.ts';
import { isNewlyReleased } from '../rules/batch.ts';
import type { CommandSink } from '../rules/commands.ts';
import { digest } from '../rules/idempotency.ts';
import { PlanCatalog } from '../store/plans/catalog.ts';
import { PipelineCache } from './commands/cache.ts';
import { CommandQueue } from './commands/queue.ts';
import { LoadShedder } from './load-shedder.ts';
import { Admission } from './loops/admission.ts';
import { startBulkJobs } from './loops/bulk.ts';
import { startHousekeeping } from './loops/housekeeping.ts';
import { OutboxDispatcher } from './loops/outbox-dispatcher.ts';
import { startTimers } from './loops/timers.ts';
import { Replicas } from './replicas.ts';
import { Events } from './triggers/events.ts';
import { startTriggers } from './triggers/index.ts';
import { type WebhookSecrets, Webhooks } from './triggers/webhooks.ts';
import type { Observers, Runtime } from './types.ts';
import { Waiters } from './waiters.ts';

export function startRuntime(
  context: Context,
  broker: Broker | undefined,
  telemetry: Observers,
  { overdueAfterMs, webhookSecrets }: { overdueAfterMs: number; webhookSecrets: WebhookSecrets },
): Runtime {
  const { database, clock, logger } = context;
  const plans = new PlanCatalog(database);
  const cache = new PipelineCache();
  const generations = broker && new Generations(context, broker);
  const answers = broker && new Answers(context, broker, { submit: (...request) => queue.submit(...request) });
  const relay: Relay | undefined =
    generations && answers && new Relay(context, broker, generations, answers, telemetry.tracing);
  const published = relay && broker && generations && { broker, generations, onResent: () => relay.recoverSoon() };
  const watcher = new Watcher(context, { overdueAfterMs, published });
  const pollers = broker
    ? undefined
    : new Pollers(database, telemetry.tracing, () => loadShedder.maxAnswerBytes('command'));
  const queue: CommandQueue = new CommandQueue({
    ...context,
    plans,
    cache,
    telemetry,
    isPolled: !broker,
    sendAt: () => relay?.sendAt() ?? clock.now(),
    onCommitted,
    onTaskCommitted,
    onEffectCommitted,
    onHeard: (task) => watcher.heardOf(task),
    onOutboxMessage: (entry) => outboxDispatcher.post(entry),
  });
  const { background } = queue;
  const triggers = startTriggers({ ...context, queue: background }, broker);
  const events = new Events({ ...context, queue: background }, broker);
  const outboxDispatcher: OutboxDispatcher = new OutboxDispatcher(context, background, events);
  const admission = new Admission(context, outboxDispatcher);
  const timers = startTimers(context, background);
  const bulkJobs = startBulkJobs(context, background);
  const waiters = new Waiters(context);
  const replies = broker && new Replies(broker, queue, logger);
  const replicas = new Replicas(database, {
    atRest: (id) => waiters.check(id),
    released: (name) => pollers?.wake(name),
  });
  const housekeeping = startHousekeeping(context, plans);
  const shutdown = new AbortController();
  const loadShedder = new LoadShedder(() => queue.length);

  const submit: CommandSink['submit'] = (request, origin) => loadShedder.holdCommand(queue.submit(request, origin));

  function onCommitted(draft: Draft): void {
    const { pipeline } = draft;
    announceAbandoned(draft);
    timers.runBy(wakeAt(pipeline) ?? Infinity);
    if (isAtRest(pipeline.phase)) {
      waiters.cameToRest(pipeline);
      replicas.tell('atRest', pipeline.id);
    }
  }

  function onEffectCommitted({ pipeline }: Draft, effect: Effect): void {
    if (effect.kind === 'outbox') outboxDispatcher.post(effect, pipeline.planName);
    else if ('limit' in effect) admission.lookAt(digest(effect.limit.key), pipeline.planName);
  }

  function onTaskCommitted(draft: Draft, task: Task): void {
    timers.runBy(task.dueAt ?? Infinity);
    if (!isQueueTask(task)) return;
    watcher.committed(draft, task);
    if (task.status !== 'open') relay?.forget(task.id);
    else if (isNewlyReleased(draft, task)) {
      relay?.send(task);
      pollers?.wake(task.queueName);
      if (pollers) replicas.tell('released', task.queueName);
    }
  }

  function announceAbandoned({ changedTasks, storedTasks }: Draft): void {
    const taskIds: string[] = [];
    for (const task of changedTasks.values()) {
      if (task.status === 'abandoned' && isQueueTask(task) && storedTasks.get(task.id)?.status === 'open')
        taskIds.push(publicId('task', task.id));
    }
    if (taskIds.length > 0) broker?.broadcast(CANCELLATIONS_EXCHANGE, JSON.stringify({ taskIds }));
  }

  return {
    plans,
    stopping: shutdown.signal,

    loadShedder,
    submit,
    webhooks: new Webhooks({ ...context, queue: { submit } }, webhookSecrets),
    bindExchanges: triggers.bind,

    waitForRest: (pipeline, waitMs, signal) =>
      loadShedder.holdWait(pipeline, () => {
        const rested = waiters.wait(pipeline, waitMs, signal);
        // If the caller's copy is not the latest, the pipeline may have ended before the wait began.
        if (cache.get(pipeline.id)?.pipeline !== pipeline) waiters.check(pipeline.id);
        return rested;
      }),

    async poll(options, signal) {
      if (pollers) return pollers.poll(options, signal);
      throw new Refusal(
        'BAD_REQUEST',
        'This service has a broker, and publishes its tasks there. Consume the RabbitMQ queue.',
      );
    },

    lookForJobs: () => bulkJobs.runSoon(),
    isPolled: (queueName) => pollers?.isPolled(queueName) ?? false,

    async drain() {
      shutdown.abort();
      pollers?.stop();
      const parts = [timers, triggers, events, admission, relay, replies, answers, waiters, housekeeping, bulkJobs];
      await Promise.all([...parts, outboxDispatcher].map((part) => part?.stop()));
    },

    async close() {
      loadShedder.close();
      await queue.close();
      await watcher.stop();
      replicas.close();
      await relay?.close();
    },
  };
}
