/** Tasks from the service itself, where there is no broker. */

import { MAX_POLL_TASKS } from '../../common/limits.ts';
import { quote } from '../../common/suggest.ts';
import type { Warn } from '../../common/warnings.ts';
import { within } from '../../common/within.ts';
import type { Client } from '../client/index.ts';
import { backoffMs, pause } from '../client/retry.ts';
import type { AckHandle, Sink, Source } from './source.ts';

const WAIT = '20s';
/** A replica that is shutting down answers every poll at once, with nothing. */
const EMPTY_PAUSE_MS = 50;
/** An answer that is cut off leaves its tasks idle until their lease ends, so one on its way gets time to arrive. */
const LAST_ANSWER_MS = 100;

/** A report ends the lease, and without one the task is handed out again. */
const LEASE: AckHandle = { redelivered: false, ack() {}, park() {} };

interface Settings {
  client: Client;
  queues: string[];
  lease: string;
  sink: Sink;
  warn: Warn;
}

export function pollingSource({ client, queues, lease, sink, warn }: Settings): Source {
  const problems = new Map<string, string>();
  let isStopping = false;

  async function keepPolling(queueName: string, signal: AbortSignal): Promise<void> {
    // After a failure, a poll that does not wait shows at once whether all is well again.
    let failures = 0;
    problems.set(queueName, `Queue ${quote(queueName)} has not been polled yet.`);
    for (let room = await sink.room(); !isStopping; room = await sink.room()) {
      try {
        const wait = problems.has(queueName) ? '0s' : WAIT;
        const poll = { queueName, max: Math.min(room, MAX_POLL_TASKS), wait, lease };
        const messages = await client.pollTasks(poll, { signal, retryFor: 0 });
        failures = 0;
        problems.delete(queueName);
        for (const message of messages) sink.take(queueName, message, LEASE);
        if (messages.length === 0 && wait === WAIT) await pause(EMPTY_PAUSE_MS, signal);
      } catch (error) {
        if (isStopping) return;
        const reason = (error as Error).message;
        problems.set(queueName, `Queue ${quote(queueName)} cannot be polled: ${reason}`);
        warn('Cannot poll for tasks', { queue: queueName, reason });
        await pause(backoffMs(++failures, error), signal);
      }
    }
  }

  const pollers = queues.map((queue) => {
    const controller = new AbortController();
    return { controller, ended: keepPolling(queue, controller.signal) };
  });
  return {
    hearsCancellations: false,
    problems: () => [...problems.values()],
    async stop() {
      isStopping = true;
      await within(LAST_ANSWER_MS, Promise.all(pollers.map(({ ended }) => ended)));
      for (const { controller } of pollers) controller.abort();
    },
    close: async () => {},
  };
}
