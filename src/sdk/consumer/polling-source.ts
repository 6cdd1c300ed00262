/** Tasks from the service itself, where there is no broker. */

import { MAX_POLL_TASKS } from '../../common/model/limits.ts';
import { quote } from '../../common/text/suggest.ts';
import { within } from '../../common/time/within.ts';
import { backoffMs, pause } from '../client/retry.ts';
import type { AckHandle } from './attempt.ts';
import type { ConsumerSettings } from './settings.ts';
import type { Source, Worker } from './worker.ts';

const WAIT = '20s';
/** A replica that is shutting down answers every poll at once with no tasks, which would make a busy loop. */
const EMPTY_PAUSE_MS = 50;
/** How long `stop` waits for an answer that is on its way. If it is cut off, its tasks wait until their lease ends. */
const LAST_ANSWER_MS = 100;

/** There is nothing to acknowledge: a report ends the task's lease, and without one the task is handed out again. */
const NO_ACK: Omit<AckHandle, 'redelivered'> = { ack() {}, async park() {} };

export function pollingSource({ client, queues, lease, warn }: ConsumerSettings, worker: Worker): Source {
  const problems = new Map<string, string>();
  let isStopping = false;

  async function keepPolling(queueName: string, signal: AbortSignal): Promise<void> {
    let failures = 0;
    problems.set(queueName, `Queue ${quote(queueName)} has not been polled yet.`);
    for (let slots = await worker.freeSlots(); !isStopping; slots = await worker.freeSlots()) {
      try {
        // At the start and after a failure, poll without waiting, so that the health check recovers at once.
        const wait = problems.has(queueName) ? '0s' : WAIT;
        const poll = { queueName, max: Math.min(slots, MAX_POLL_TASKS), wait, lease };
        const messages = await client.pollTasks(poll, { signal, retryFor: 0 });
        failures = 0;
        problems.delete(queueName);
        for (const message of messages)
          worker.take(queueName, message, { ...NO_ACK, redelivered: message.redelivered === true });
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
    problems: () => [...problems.values()],
    async stop() {
      isStopping = true;
      await within(LAST_ANSWER_MS, Promise.all(pollers.map(({ ended }) => ended)));
      for (const { controller } of pollers) controller.abort();
    },
  };
}
