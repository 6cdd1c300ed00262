/** From a message to the report that answers it. It knows no transport, so the test kit runs handlers with it too. */
import type { Message } from '../../api/answers.ts';
import { UNKNOWN_ADDRESS } from '../../common/errors.ts';
import { didYouMean, quote, quoteAll } from '../../common/suggest.ts';
import { sparingWarnings } from '../../common/warnings.ts';
import { Context } from './context.ts';
import type { Handlers, Logger, Middleware, TaskContext, TaskHandler } from './handler.ts';
import { listHandlers } from './handler.ts';
import { validation } from './middleware.ts';
import { failureReport, type Report, successReport } from './report.ts';
import { spentTurn } from './turn.ts';

type Run = (input: unknown, context: TaskContext) => unknown;

interface DispatcherOptions {
  handlers: Handlers;
  /** Around every handler; the first is outermost. */
  middleware?: readonly Middleware[] | undefined;
  logger: Logger;
  /** Whether a handler waits for the next turn of the event loop once this one is spent. */
  takesTurns?: boolean;
}

export class Dispatcher {
  readonly #byQueue = new Map<string, Map<string, Run>>();
  readonly #logger: Logger;

  constructor({ handlers, middleware = [], logger, takesTurns }: DispatcherOptions) {
    this.#logger = logger;
    for (const handler of new Set(listHandlers(handlers))) {
      const { queue, address } = handler;
      if (typeof handler.run !== 'function') {
        throw new TypeError(`The handler of ${quote(String(address))} is not a function. Pass task.handle(fn).`);
      }
      const byAddress = this.#byQueue.get(queue) ?? new Map<string, Run>();
      if (byAddress.has(address)) throw new TypeError(`Queue ${quote(queue)} has two handlers for ${quote(address)}.`);
      const run = compose(handler, middleware, takesTurns ? inTurn(handler.run) : handler.run);
      this.#byQueue.set(queue, byAddress.set(address, run));
    }
  }

  get queues(): string[] {
    return [...this.#byQueue.keys()];
  }

  has(queue: string, address: string): boolean {
    return this.#byQueue.get(queue)?.has(address) ?? false;
  }

  /** Never rejects. `abort` is an `AbortController`, or anything else with a `signal`. */
  async run(queue: string, message: Message, abort: { readonly signal: AbortSignal }): Promise<Report> {
    const run = this.#byQueue.get(queue)?.get(message.addressName);
    if (!run) return this.#decline(queue, message);
    const context = new Context(queue, message, this.#logger, abort);
    try {
      const input = message.input === undefined ? context.params : message.input;
      return successReport(message, await run(input, context));
    } catch (error) {
      const report = failureReport(message, error);
      if (!abort.signal.aborted) {
        const { message: reason, code } = report.error;
        context.logger.warn('Task failed', { reason, code, stack: code ? undefined : (error as Error)?.stack });
      }
      // From a handler this code means something else, and the service would offer the task again for ever.
      return report.error.code === UNKNOWN_ADDRESS ? { ...report, retryable: false } : report;
    }
  }

  /** The service then offers the task again, as during a deploy a newer consumer may know the address. */
  #decline(queue: string, message: Message): Report {
    const address = message.addressName;
    const known = [...(this.#byQueue.get(queue)?.keys() ?? [])];
    const hint = didYouMean(address, known) || (known.length > 0 ? ` It handles ${quoteAll(known)}.` : '');
    const reason = `The consumer of ${quote(queue)} has no handler for ${quote(address)}.${hint}`;
    sparingWarnings(this.#logger)(`Tasks for ${quote(address)} wait for another consumer`, { queue, reason });
    return failureReport(message, { message: reason, code: UNKNOWN_ADDRESS });
  }
}

/** Must be innermost: a whole burst would pass a check that any `await` parts from the handler. */
function inTurn(run: Run): Run {
  return function runOrWait(input, context): unknown {
    const end = spentTurn();
    if (!end) return run(input, context);
    return end.then(() => {
      context.signal.throwIfAborted();
      return runOrWait(input, context);
    });
  };
}

function compose(handler: TaskHandler, shared: readonly Middleware[], innermost: Run): Run {
  const checks = handler.input || handler.output ? [validation(handler)] : [];
  return [...shared, ...(handler.middleware ?? []), ...checks].reduceRight<Run>(
    (inner, outer) => (input, context) => outer(input, context, async (passed) => inner(passed, context)),
    innermost,
  );
}
