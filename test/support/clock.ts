import { once } from 'node:events';
import { createServer } from 'node:net';
import { createInterface } from 'node:readline';
import { parseDuration } from '../../src/common/time/duration.ts';
import { onCleanup } from './resources.js';

/**
 * A clock that runs at real speed, and that a test can move ahead. Services that are started with it share it, through
 * restarts too. Each connects to `port` (see serve-on-clock.js), is sent every new offset as a line, and echoes it.
 */
export async function startClock() {
  let offsetMs = 0;
  const followers = new Set();

  const server = createServer({ noDelay: true }, (socket) => {
    const answers = createInterface({ input: socket }).on('error', () => {});
    const waiting = [];
    // Resolves once the service has the offset, or has ended.
    const tell = () =>
      new Promise((resolve) => {
        waiting.push(resolve);
        socket.write(`${offsetMs}\n`);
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

  return {
    port: server.address().port,
    now: () => Date.now() + offsetMs,
    /**
     * Jumps ahead by a duration such as `2d`, or by milliseconds. To a service that is like an outage: all that fell due
     * on the way is due at once. When this resolves, each service has begun that work, but may not have finished it.
     */
    async advance(duration: string | number) {
      const ms = typeof duration === 'number' ? duration : parseDuration(duration);
      if (!(ms >= 0)) throw new TypeError(`Cannot advance the clock by ${duration}`);
      offsetMs += ms;
      await Promise.all([...followers].map((tell) => tell()));
    },
  };
}
