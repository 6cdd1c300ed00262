import type { Message } from '../../api/answers.ts';
import { ExactNumber } from '../../common/json/exact.ts';
import { MAX_NESTING } from '../../common/model/limits.ts';
import { SecretMatcher } from '../../common/secrets/secret-matcher.ts';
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

  /** It takes functions, so that a context which is logged or printed as JSON shows no internal objects. */
  constructor(
    readonly queueName: string,
    readonly message: Message,
    private readonly getLogger: () => Logger,
    private readonly getSignal: () => AbortSignal,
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
  }

  get signal(): AbortSignal {
    return this.getSignal();
  }

  get logger(): Logger {
    const { taskId, attempt, pipelineId, queueName, addressName } = this;
    const ids = { taskId, attempt, pipelineId, queueName, addressName };
    const at = (level: keyof Logger) => (text: string, fields?: Record<string, unknown>) => {
      const line = this.message.sensitive ? withoutInput(this.message, { text, fields }) : { text, fields };
      this.getLogger()[level](line.text, { ...line.fields, ...ids });
    };
    return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
  }
}

/** Maps the strings and numbers in anything that can be logged. Circular references are dropped. */
function mapTexts(value: unknown, map: (text: string) => string, above: object[] = []): unknown {
  if (['string', 'number', 'bigint'].includes(typeof value) || value instanceof ExactNumber) {
    const mapped = map(String(value));
    return mapped === String(value) ? value : mapped;
  }
  if (typeof value !== 'object' || value === null || value instanceof Date) return value;
  if (above.includes(value) || above.length > MAX_NESTING) return undefined;
  const inner = (member: unknown) => mapTexts(member, map, [...above, value]);
  if (Array.isArray(value)) return value.map(inner);
  const members = value instanceof Error ? { ...value, message: value.message, stack: value.stack } : value;
  return Object.fromEntries(Object.entries(members).map(([key, member]) => [key, inner(member)]));
}

/** Takes a sensitive message's input out of what is about to be logged. Errors often quote what they were given. */
function withoutInput<Logged>({ input, undo }: Message, logged: Logged): Logged {
  const texts: string[] = [];
  mapTexts([input, undo?.input, undo?.result], (text) => {
    texts.push(text);
    return text;
  });
  const secrets = new SecretMatcher(texts);
  return mapTexts(logged, (text) => secrets.scrub(text)) as Logged;
}
