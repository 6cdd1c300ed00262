/** Preloaded by system-time.js: shifts what the process reads from the machine's clocks, as a file says. */
import { readFileSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import os from 'node:os';

let text;
let shifts;
function readShifts() {
  const latest = readFileSync(process.env.TIME_SHIFTS, 'utf8');
  if (latest === text) return;
  [text, shifts] = [latest, JSON.parse(latest)];
  console.error(`Time shifts: ${text}`);
}
readShifts();
setInterval(readShifts, 25).unref();

const real = { wall: Date.now, monotonic: performance.now.bind(performance), uptime: os.uptime };
Date.now = () => real.wall() + shifts.wall;
globalThis.Date = new Proxy(Date, {
  construct: (target, args, newTarget) => Reflect.construct(target, args.length > 0 ? args : [Date.now()], newTarget),
});
Object.defineProperty(performance, 'timeOrigin', { value: performance.timeOrigin + shifts.wall - shifts.monotonic });
performance.now = () => real.monotonic() + shifts.monotonic;
os.uptime = () => real.uptime() + shifts.uptime / 1000;
syncBuiltinESMExports();
