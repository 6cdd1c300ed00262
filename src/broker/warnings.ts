import { LRUCache } from 'lru-cache';
import { MINUTE_MS } from '../common/units.ts';

export type Warn = (message: string, details: { queue?: string; reason: string }) => void;

/** Failures are retried without end, so each is logged once a minute for each queue. */
export function sparingWarnings(logger: { warn: Warn }): Warn {
  const recent = new LRUCache<string, true>({ max: 1000, ttl: MINUTE_MS });
  return (message, details) => {
    const key = `${message}\n${details.queue}`;
    if (recent.has(key)) return;
    recent.set(key, true);
    logger.warn(message, details);
  };
}
