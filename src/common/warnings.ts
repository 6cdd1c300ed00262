import { LRUCache } from 'lru-cache';
import { MINUTE_MS } from './time/units.ts';

export type Warn = (message: string, details: { queue?: string; reason: string }) => void;

const recentByLogger = new WeakMap<object, LRUCache<string, true>>();

/** Logs each message at most once a minute for each queue, since an outage repeats it many times a second. */
export function sparingWarnings(logger: { warn: Warn }): Warn {
  const recent = recentByLogger.get(logger) ?? new LRUCache({ max: 1000, ttl: MINUTE_MS });
  recentByLogger.set(logger, recent);
  return (message, details) => {
    const key = `${message}\n${details.queue}`;
    if (recent.has(key)) return;
    recent.set(key, true);
    logger.warn(message, details);
  };
}
