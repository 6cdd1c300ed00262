import { setTimeout as delay } from 'node:timers/promises';

/**
 * Repeats `check` until it neither throws nor returns `false`, and returns its value. So it takes either a
 * condition or a block of `expect`s. When the time is up, the last failure is thrown.
 */
export async function eventually(check, { timeout = 20_000, interval = 25, between = () => {} } = {}) {
  const deadline = Date.now() + timeout;
  for (;;) {
    try {
      const value = await check();
      if (value !== false) return value;
      throw new Error(`Still false after ${timeout} ms: ${check}`);
    } catch (error) {
      if (Date.now() >= deadline) throw error;
    }
    await between();
    await delay(interval);
  }
}
