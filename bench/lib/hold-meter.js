// Loaded into the service with `--import`. It answers each request with the longest turn of the event loop since the last.
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';

const TICK_MS = 5;

/** The main thread's CPU time leaves out the time in which other processes had its core. */
const read = () => ({
  ms: performance.now(),
  cpuMs: Number.parseInt(readFileSync('/proc/thread-self/schedstat', 'utf8'), 10) / 1e6,
});

let previous = read();
let longest = { ms: 0, cpuMs: 0 };

setInterval(() => {
  const current = read();
  for (const key of ['ms', 'cpuMs']) longest[key] = Math.max(longest[key], current[key] - previous[key]);
  previous = current;
}, TICK_MS).unref();

createServer((_request, response) => {
  response.setHeader('connection', 'close').end(JSON.stringify(longest));
  longest = { ms: 0, cpuMs: 0 };
})
  .listen(process.env.HOLD_METER_PORT, '127.0.0.1')
  .unref();
