/** A replica with the heap that the manual promises to work in, and its use of memory. */
import { readFileSync } from 'node:fs';
import { startService } from '../support/index.ts';

export const MIB = 2 ** 20;

export const startSmallReplica = (env: object) => startService({ ...env, NODE_OPTIONS: '--max-old-space-size=512' });

/** It still answers, and its resident memory has never passed the manual's 1 GiB. Only Linux tells the latter. */
export async function expectUnharmed(service) {
  expect(service.logs()).not.toContain('out of memory');
  expect((await service.api.get('/health/live', { root: true })).http).toBe(200);
  if (process.platform !== 'linux') return;
  const peakKib = Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${service.pid}/status`, 'utf8'))?.[1]);
  expect(peakKib / 1024).toBeLessThan(1024);
}
