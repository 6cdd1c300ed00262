/** Stands in for `shiftline serve`, with the clock of clock.ts in place of the system's. Its argument is that clock's port. */
import { once } from 'node:events';
import { connect } from 'node:net';
import { createInterface } from 'node:readline';
import { loadConfig } from '../../dist/config.js';
import { createLogger } from '../../dist/logger.js';
import { startService } from '../../dist/service.js';

let state = { offsetMs: 0 };
const timers = new Set();

const clock = {
  now: () => (state.pausedAt ?? Date.now()) + state.offsetMs,
  after(ms, callback) {
    const timer = { dueAt: clock.now() + ms, callback };
    timers.add(timer);
    schedule(timer);
    return () => cancel(timer);
  },
};

function schedule(timer) {
  clearTimeout(timer.timeout);
  const ms = Math.max(0, timer.dueAt - clock.now());
  if (ms === 0 || !state.pausedAt) timer.timeout = setTimeout(fire, ms, timer);
}

function cancel(timer) {
  clearTimeout(timer.timeout);
  timers.delete(timer);
}

function fire(timer) {
  cancel(timer);
  timer.callback();
}

const socket = connect({ host: '127.0.0.1', port: Number(process.argv[2]), noDelay: true });
const states = createInterface({ input: socket }).on('line', (line) => {
  state = JSON.parse(line);
  for (const timer of [...timers].sort((a, b) => a.dueAt - b.dueAt)) {
    // An earlier callback may have cancelled it.
    if (!timers.has(timer)) continue;
    if (timer.dueAt <= clock.now()) fire(timer);
    else schedule(timer);
  }
  socket.write(`${line}\n`);
});
await once(states, 'line');

const config = loadConfig();
const service = await startService(config, createLogger(config.LOG_LEVEL), clock);
const stopRequested = once(process, 'SIGTERM');
console.log(`Shiftline is listening on ${service.url}`);
await stopRequested;
await service.stop();
process.exit();
