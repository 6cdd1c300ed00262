import { setTimeout as delay } from 'node:timers/promises';
import { onCleanup } from './resources.js';

/** The polling twin of `consume`. Its deliveries have no `properties`, and their `text` is the poll's whole answer. */
export function poll(api, queueName, handle = () => {}) {
  const received = [];
  const errors = [];
  const stopping = new AbortController();
  const { signal } = stopping;

  async function deliver(delivery) {
    received.push(delivery);
    try {
      await handle(delivery.task, delivery);
    } catch (error) {
      errors.push(error);
    }
  }

  async function loop() {
    while (!signal.aborted) {
      const answer = await api.post('/task/poll', { queueName, max: 200, wait: '5s' }, { signal }).catch(() => null);
      if (answer?.http === 200) for (const task of answer.data) void deliver({ task, text: answer.text });
      else if (!signal.aborted) await delay(50);
    }
  }

  const looping = loop();
  const stop = () => {
    stopping.abort();
    return looping;
  };
  onCleanup(stop);
  return { received, errors, stop };
}
