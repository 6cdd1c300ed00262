/** Starts the runtime's parts, joins them up, and stops them in order. */

import type { Logger } from 'winston';
import type { Broker } from '../broker/index.ts';
import { Refusal } from '../common/errors.ts';
import { Pollers } from '../delivery/pollers.ts';
import { Relay } from '../delivery/relay.ts';
import { Replies } from '../delivery/replies.ts';
import type { Database } from '../store/database/index.ts';
import type { PlanCatalog } from '../store/plans/catalog.ts';
import { PipelineCache } from './commands/cache.ts';
import { CommandQueue } from './commands/queue.ts';
import { LoadShedder } from './load-shedder.ts';
import { Admission } from './loops/admission.ts';
import { startBulkJobs } from './loops/bulk.ts';
import { startHousekeeping } from './loops/housekeeping.ts';
import { OutboxDispatcher } from './loops/outbox-dispatcher.ts';
import { startTimers } from './loops/timers.ts';
import type { Observers } from './observers.ts';
import { passOn } from './pass-on.ts';
import { Replicas } from './replicas.ts';
import { startTriggers } from './triggers/index.ts';
import type { Runtime } from './types.ts';
import { Waiters } from './waiters.ts';

const CONFIRM_PATIENCE_MS = 3000;

interface RuntimeOptions {
  database: Database;
  broker: Broker | undefined;
  plans: PlanCatalog;
  logger: Logger;
  telemetry: Observers;
}

export function startRuntime({ database, broker, plans, logger, telemetry }: RuntimeOptions): Runtime {
  const cache = new PipelineCache();
  const relay = broker && new Relay(database, broker, logger, telemetry.tracing);
  const pollers = broker ? undefined : new Pollers(database, telemetry.tracing);
  const queue: CommandQueue = new CommandQueue({
    database,
    plans,
    cache,
    logger,
    telemetry,
    isPolled: !broker,
    sendAt: () => relay?.sendAt() ?? Date.now(),
    onCommitted: (draft) => passOn(draft, followers),
    onOutboxMessage: (outboxMessage) => outboxDispatcher.post(outboxMessage),
  });
  const triggers = startTriggers({ database, queue, logger }, broker);
  const outboxDispatcher: OutboxDispatcher = new OutboxDispatcher(database, queue, triggers.events, logger);
  const admission = new Admission(database, outboxDispatcher, logger);
  const timers = startTimers(database, queue, logger);
  const bulkJobs = startBulkJobs(database, queue, logger);
  const waiters = new Waiters(database, logger);
  const replies = broker && new Replies(broker, queue, logger);
  const replicas = new Replicas(database, {
    atRest: (id) => waiters.check(id),
    released: (name) => pollers?.wake(name),
  });
  const housekeeping = startHousekeeping(database, plans, logger);
  const shutdown = new AbortController();
  const loadShedder = new LoadShedder(() => queue.length);
  const followers = { broker, relay, pollers, outboxDispatcher, admission, timers, waiters, replicas };

  return {
    plans,
    stopping: shutdown.signal,

    loadShedder,
    submit: (request, origin) => loadShedder.holdCommand(queue.submit(request, origin)),

    waitForRest(pipeline, waitMs, signal) {
      const rested = waiters.wait(pipeline, waitMs, signal);
      // Unless it is the latest that this replica knows, it may have ended between being read and being waited for.
      if (cache.get(pipeline.id)?.pipeline !== pipeline) waiters.check(pipeline.id);
      return loadShedder.holdWait(pipeline, rested);
    },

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
      pollers?.drain();
      const loops = [timers.stop(), triggers.stop(), admission.drain(), relay?.drain(), replies?.drain()];
      await Promise.all([waiters.drain(), housekeeping.stop(), bulkJobs.stop(), outboxDispatcher.drain(), ...loops]);
    },

    async close() {
      loadShedder.close();
      await queue.idle();
      replicas.close();
      await relay?.close(CONFIRM_PATIENCE_MS);
    },
  };
}
