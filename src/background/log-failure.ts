import type { Logger } from 'winston';
import { Refusal } from '../common/errors.ts';
import { sparingWarnings } from '../common/warnings.ts';
import { describeFailure } from '../store/database/index.ts';

/** For work that will be tried again. */
export function logFailure(logger: Logger, work: string, error: unknown, ids: object = {}): void {
  // Whatever refused it has already logged the cause.
  if (error instanceof Refusal && (error.code === 'UNAVAILABLE' || error.code === 'INTERNAL')) return;
  const failure = describeFailure(error);
  if (failure?.kind === 'unavailable') {
    sparingWarnings(logger)('The database is unavailable', { reason: failure.message });
    return;
  }
  // A database error's own message may hold the query's parameters.
  const reason = failure?.message ?? (error instanceof Error ? error.stack : String(error));
  logger.log(failure?.kind === 'conflict' ? 'debug' : 'error', `Failed at ${work}`, { ...ids, reason });
}
