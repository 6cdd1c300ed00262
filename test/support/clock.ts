import { once } from 'node:events';
import { createServer } from 'node:net';
import { createInterface } from 'node:readline';
import { parseDuration } from '../../src/common/time/duration.ts';
import { eventually } from './eventually.js';
import { onCleanup } from './resources.js';

/** A pause begins a little ahead, or time would run backwards in a service that hears of it late. */
const PAUSE_LEAD_MS = 1000;

/**
 * A clock that runs at real speed, and that a test can move ahead. Services that are started with it share it, through
 * restarts too. Each connects to `port` (see serve-on-clock.js), is sent every new state as a line, and echoes it.
 */
export async function startClock() {
  const state = { offsetMs: 0, pausedAt: undefined };
  const followers = new Set();

  const server = createServer({ noDelay: true }, (socket) => {
    const answers = createInterface({ input: socket }).on('error', () => {});
    const waiting = [];
    // Resolves once the service has the state, or has ended.
    const tell = () =>
      new Promise((resolve) => {
        waiting.push(resolve);
        socket.write(`${JSON.stringify(state)}\n`);
      });
    answers.on('line', () => waiting.shift()());
    socket.on('close', () => {
      followers.delete(tell);
      for (const resolve of waiting) resolve();
    });
    followers.add(tell);
    void tell();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onCleanup(() => server.close());

  const change = (changes: object) => {
    Object.assign(state, changes);
    return Promise.all([...followers].map((tell) => tell()));
  };

  const clock = {
    port: server.address().port,
    now: () => (state.pausedAt ?? Date.now()) + state.offsetMs,
    /**
     * Jumps ahead by a duration such as `2d`, or by milliseconds. To a service that is like an outage: all that fell due
     * on the way is due at once. When this resolves, each service has begun that work, but may not have finished it.
     */
    async advance(duration: string | number) {
      const ms = typeof duration === 'number' ? duration : parseDuration(duration);
      if (!(ms >= 0)) throw new TypeError(`Cannot advance the clock by ${duration}`);
      await change({ offsetMs: state.offsetMs + ms });
    },
    /** Stops the clock until the test ends, so that no periodic loop can make up for work that was not begun at once. */
    async pause() {
      onCleanup(() => change({ pausedAt: undefined, offsetMs: state.offsetMs + PAUSE_LEAD_MS }));
      await change({ pausedAt: Date.now() + PAUSE_LEAD_MS });
    },
    /** Repeats `check` as `eventually` does, and advances by `step` after each failure. */
    hurry: (check: () => unknown, step = '1s') => eventually(check, { between: () => clock.advance(step) }),
  };
  return clock;
}
