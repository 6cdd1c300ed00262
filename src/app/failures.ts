import type { Logger } from 'winston';
import { Refusal } from '../common/model/errors.ts';
import { sparingWarnings } from '../common/warnings.ts';
import { describeFailure } from '../store/database/index.ts';

/** What a caller is told of an error. An unexpected one is logged, with `fields`. */
export function refusalFor(error: unknown, logger: Logger, fields: object): Refusal {
  if (error instanceof Refusal) return error;
  const failure = describeFailure(error);
  if (failure && failure.kind !== 'rejected') {
    sparingWarnings(logger)('The database is unavailable', { ...fields, reason: failure.message });
    return new Refusal('UNAVAILABLE', 'The database is unavailable. Repeat the request in a moment.');
  }
  logger.error('A request failed', { ...fields, reason: failure?.message ?? rootStack(error) });
  return new Refusal('INTERNAL', 'The service failed. Its log has the cause, under this requestId.');
}

/** The innermost cause, because drizzle's wrapper quotes the query's parameters. */
function rootStack(error: unknown): string {
  const { cause, stack } = Object(error) as Error;
  return cause ? rootStack(cause) : (stack ?? String(error));
}
