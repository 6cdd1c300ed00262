import type { Logger } from 'winston';

/** An outage fails everything, many times a second. The result logs it at most once in `intervalMs`. */
export function outageLog(intervalMs: number): (logger: Logger, fields: { reason: string }) => void {
  const loggedAt = new WeakMap<Logger, number>();
  return (logger, fields) => {
    if (Date.now() - (loggedAt.get(logger) ?? 0) < intervalMs) return;
    loggedAt.set(logger, Date.now());
    logger.warn('The database is unavailable', fields);
  };
}
