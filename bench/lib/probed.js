// A table of jobs, each with its CPU time and with how long it kept the service from answering.
import { setTimeout as sleep } from 'node:timers/promises';
import { metered } from './usage.js';

export const PROBE_MS = 10;

export function probedTable(service) {
  const rows = [];
  return {
    rows,
    /** Adds a row, and gives the CPU time of the service and Postgres together, in milliseconds. */
    async measure(what, job) {
      let [isOver, slowest] = [false, 0];
      const probing = (async () => {
        for (; !isOver; await sleep(PROBE_MS)) {
          const sentAt = performance.now();
          await service.client.get('/health/live');
          slowest = Math.max(slowest, performance.now() - sentAt);
        }
      })();
      const { cpu } = await metered(service.pids, job);
      isOver = true;
      await probing;
      const [serviceMs, postgresMs] = [cpu.service / 1000, cpu.postgres / 1000];
      rows.push({
        what,
        'service CPU ms': serviceMs,
        'Postgres CPU ms': postgresMs,
        'slowest /health/live ms': slowest,
      });
      return serviceMs + postgresMs;
    },
    /** The first row is a warm-up. */
    healthTarget() {
      const value = Math.max(...rows.slice(1).map((row) => row['slowest /health/live ms']));
      return { what: 'Slowest /health/live', value, unit: 'ms', atMost: 250 };
    },
  };
}
