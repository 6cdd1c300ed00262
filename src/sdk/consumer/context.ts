import type { Message } from '../../api/answers.ts';
import { withoutInput } from './discreet.ts';
import { type Logger, Shift, type ShiftData, type TaskContext } from './handler.ts';

const shift = (toState: string, data?: ShiftData) => new Shift(toState, data);

/** The logger and the signal are made on first use: most handlers need neither, and both cost more than the rest. */
export class Context implements TaskContext {
  readonly taskId;
  readonly attempt;
  readonly pipelineId;
  readonly planName;
  readonly correlationId;
  readonly addressName;
  readonly params;
  readonly results;
  readonly undo;
  readonly shift = shift;
  readonly #logger: Logger;
  readonly #abort: { readonly signal: AbortSignal };

  constructor(
    readonly queueName: string,
    readonly message: Message,
    logger: Logger,
    abort: { readonly signal: AbortSignal },
  ) {
    this.taskId = message.taskId;
    this.attempt = message.attempt;
    this.pipelineId = message.pipelineId;
    this.planName = message.planName;
    this.correlationId = message.correlationId;
    this.addressName = message.addressName;
    this.params = message.params ?? {};
    this.results = message.results ?? {};
    this.undo = message.undo;
    this.#logger = logger;
    this.#abort = abort;
  }

  get signal(): AbortSignal {
    return this.#abort.signal;
  }

  get logger(): Logger {
    const { taskId, attempt, pipelineId, queueName, addressName } = this;
    const ids = { taskId, attempt, pipelineId, queueName, addressName };
    const at = (level: keyof Logger) => (text: string, fields?: Record<string, unknown>) => {
      const line = this.message.sensitive ? withoutInput(this.message, { text, fields }) : { text, fields };
      this.#logger[level](line.text, { ...line.fields, ...ids });
    };
    return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
  }
}
