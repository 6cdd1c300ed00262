/** The middleware that comes ready-made. */
import type { z } from 'zod';
import { pathText } from '../../api/issues.ts';
import { ExactNumber, isJsonObject, valueAt } from '../../common/json/exact.ts';
import { INDETERMINATE } from '../../common/model/errors.ts';
import { isShift, type Middleware, Shift, type TaskContext, TaskFailure } from './handler.ts';

const MAX_ISSUES = 10;

export interface Timing {
  durationMs: number;
  succeeded: boolean;
}

/** Tells `record` how long each attempt took. */
export function timing(record: (timing: Timing, context: TaskContext) => void): Middleware {
  return async (input, context, next) => {
    const startedAt = performance.now();
    let succeeded = false;
    try {
      const outcome = await next(input);
      succeeded = true;
      return outcome;
    } finally {
      try {
        record({ durationMs: performance.now() - startedAt, succeeded }, context);
      } catch (error) {
        // Throwing here would fail the attempt, and finished work would be done again.
        context.logger.warn('A timing could not be recorded', { reason: String(error) });
      }
    }
  };
}

/** Logs a line when each attempt starts and when it ends. It leaves out the data, which may be sensitive. */
export function logging(): Middleware {
  const timed = timing(({ durationMs, succeeded }, { logger }) =>
    logger.info('Task finished', { durationMs: Math.round(durationMs), succeeded }),
  );
  return (input, context, next) => {
    context.logger.info('Task started');
    return timed(input, context, next);
  };
}

/** Parses a handler's input and output. A task's own schemas are applied this way, inside all other middleware. */
export function validation({ input, output }: Partial<Record<'input' | 'output', z.ZodType | undefined>>): Middleware {
  return async (given, _context, next) => {
    const outcome = await next(input ? await parse(input, given, 'input') : given);
    if (!output) return outcome;
    if (!isShift(outcome)) return parse(output, outcome, 'output');
    if (outcome.data.result === undefined) return outcome;
    return new Shift(outcome.toState, { ...outcome.data, result: await parse(output, outcome.data.result, 'output') });
  };
}

/**
 * Decimal arithmetic in a plan can give a fraction with more digits than a double holds. This rounds those that were
 * refused for not being a `number`, or returns undefined if there are none. Integers are not rounded: they may be ids.
 */
function withDoubles(value: unknown, { issues }: z.ZodError): { value: unknown } | undefined {
  const isFraction = (part: unknown) => part instanceof ExactNumber && /\.\d*[1-9]/.test(part.text);
  const wrong = issues.flatMap((issue) =>
    issue.code === 'invalid_union'
      ? issue.errors.flat().map((inner) => ({ ...inner, path: [...issue.path, ...inner.path] }))
      : issue,
  );
  const fractions = new Set(
    wrong
      .flatMap((issue) =>
        issue.code === 'invalid_type' && issue.expected === 'number' ? [valueAt(value, issue.path)] : [],
      )
      .filter(isFraction),
  );
  const round = (part: unknown): unknown => {
    if (part instanceof ExactNumber) return fractions.has(part) ? part.toNumber() : part;
    if (Array.isArray(part)) return part.map(round);
    return isJsonObject(part)
      ? Object.fromEntries(Object.entries(part).map(([key, member]) => [key, round(member)]))
      : part;
  };
  return fractions.size > 0 ? { value: round(value) } : undefined;
}

/** Neither failure is retried: the input would be the same, and a bad output comes after the work is done. */
async function parse(schema: z.ZodType, value: unknown, side: 'input' | 'output'): Promise<unknown> {
  const parsed = await schema.safeParseAsync(value);
  if (parsed.success) return parsed.data;
  const rounded = withDoubles(value, parsed.error);
  if (rounded) return parse(schema, rounded.value, side);
  const details = parsed.error.issues
    .slice(0, MAX_ISSUES)
    .map(({ path, message }) => ({ path: pathText([side, ...path]), message }));
  const kind =
    side === 'input'
      ? { code: 'INVALID_INPUT', category: 'invalid' }
      : { code: 'INVALID_OUTPUT', category: INDETERMINATE };
  const sentences = details.map(({ path, message }) => `${path}: ${message}`);
  throw new TaskFailure(sentences.join('; '), { ...kind, details, retryable: false });
}
