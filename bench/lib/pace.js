import { setTimeout as sleep } from 'node:timers/promises';

const STEP_MS = 10;

/** Calls `send` at a fixed rate, without waiting for earlier calls, and resolves when all of them have ended. */
export async function atRate(perSecond, seconds, send) {
  const start = performance.now();
  const underWay = new Set();
  const total = Math.round(perSecond * seconds);
  for (let sent = 0; sent < total; await sleep(STEP_MS)) {
    const due = Math.min(total, ((performance.now() - start) / 1000) * perSecond);
    while (sent < due) {
      const call = send(sent++).then(() => underWay.delete(call));
      underWay.add(call);
    }
  }
  await Promise.all(underWay);
}
