/** Runs a message's handler, and returns the report. It knows no transport, so the test kit uses it too. */
import type { Message } from '../../api/answers.ts';
import { UNKNOWN_ADDRESS } from '../../common/model/errors.ts';
import { didYouMean, quote, quoteAll } from '../../common/text/suggest.ts';
import { sparingWarnings } from '../../common/warnings.ts';
import { Context } from './context.ts';
import { type Handler, type Handlers, type Logger, listHandlers, type Middleware } from './handler.ts';
import { validation } from './middleware.ts';
import { failureReport, type Report, successReport } from './report.ts';

/** How long handlers may keep the event loop busy before the next one lets I/O run first. */
const MAX_BUSY_MS = 100;

interface DispatcherOptions {
  handlers: Handlers;
  /** Around every handler; the first is outermost. */
  middleware?: readonly Middleware[] | undefined;
  logger: Logger;
  /** Whether a handler waits to start while others have kept the event loop busy. See `yieldIfBusy`. */
  yields?: boolean;
}

export class Dispatcher {
  private readonly byQueue = new Map<string, Map<string, Handler>>();
  private readonly logger: Logger;

  constructor({ handlers, middleware = [], logger, yields }: DispatcherOptions) {
    this.logger = logger;
    for (const handler of new Set(listHandlers(handlers))) {
      const { queue, address } = handler;
      if (typeof handler.run !== 'function') {
        throw new TypeError(`The handler of ${quote(String(address))} is not a function. Pass task.handle(fn).`);
      }
      const byAddress = this.byQueue.get(queue) ?? new Map<string, Handler>();
      if (byAddress.has(address)) throw new TypeError(`Queue ${quote(queue)} has two handlers for ${quote(address)}.`);
      const checks = handler.input || handler.output ? [validation(handler)] : [];
      const layers = [...middleware, ...(handler.middleware ?? []), ...checks];
      const run = layers.reduceRight(wrap, yields ? yielding(handler.run) : handler.run);
      this.byQueue.set(queue, byAddress.set(address, run));
    }
  }

  get queues(): string[] {
    return [...this.byQueue.keys()];
  }

  has(queue: string, address: string): boolean {
    return this.byQueue.get(queue)?.has(address) ?? false;
  }

  /** Never rejects. `abort` is an `AbortController`, or anything else with a `signal`. */
  async run(queue: string, message: Message, abort: { readonly signal: AbortSignal }): Promise<Report> {
    const run = this.byQueue.get(queue)?.get(message.addressName);
    if (!run) return this.decline(queue, message);
    const getSignal = () => abort.signal;
    const context = new Context(queue, message, () => this.logger, getSignal);
    try {
      const input = message.input === undefined ? context.params : message.input;
      return successReport(message, await run(input, context));
    } catch (error) {
      const report = failureReport(message, error);
      if (!abort.signal.aborted) {
        const { message: reason, code } = report.error;
        context.logger.warn('Task failed', { reason, code, stack: code ? undefined : (error as Error)?.stack });
      }
      // The service takes this code to mean "no handler", and would offer the task again for ever.
      return report.error.code === UNKNOWN_ADDRESS ? { ...report, retryable: false } : report;
    }
  }

  /** Reports a missing handler. The service offers the task again, since a newer consumer may have one. */
  private decline(queue: string, message: Message): Report {
    const address = message.addressName;
    const known = [...(this.byQueue.get(queue)?.keys() ?? [])];
    const hint = didYouMean(address, known) || (known.length > 0 ? ` It handles ${quoteAll(known)}.` : '');
    const reason = `The consumer of ${quote(queue)} has no handler for ${quote(address)}.${hint}`;
    sparingWarnings(this.logger)(`Tasks for ${quote(address)} wait for another consumer`, { queue, reason });
    return failureReport(message, { message: reason, code: UNKNOWN_ADDRESS });
  }
}

function wrap(inner: Handler, middleware: Middleware): Handler {
  return (input, context) => middleware(input, context, async (passed) => inner(passed, context));
}

/** Must wrap the handler directly. With an `await` in between, a whole burst would pass the check before any ran. */
function yielding(run: Handler): Handler {
  return function runOrWait(input, context): unknown {
    const yielded = yieldIfBusy();
    if (!yielded) return run(input, context);
    return yielded.then(() => {
      context.signal.throwIfAborted();
      return runOrWait(input, context);
    });
  };
}

/** The current iteration of the event loop, from when its first handler started. */
let iteration: { startedAt: number; ended: Promise<void> } | undefined;

/**
 * If handlers have kept this iteration of the event loop busy for too long, returns a promise of its end. Otherwise
 * many short synchronous handlers would delay every report and heartbeat, until RabbitMQ dropped the consumer.
 */
export function yieldIfBusy(): Promise<void> | undefined {
  iteration ??= {
    startedAt: performance.now(),
    ended: new Promise((resolve) => setImmediate(resolve)).then(() => {
      iteration = undefined;
    }),
  };
  return performance.now() - iteration.startedAt > MAX_BUSY_MS ? iteration.ended : undefined;
}
