/** Checks of actions that go to an exchange, or to a service that knows nothing of Shiftline. */
import { amqpName } from '../../common/model/fields.ts';
import { MAX_SHORT_STRING_BYTES } from '../../common/model/limits.ts';
import { quote } from '../../common/text/suggest.ts';
import { type Format, isForeign } from '../amqp.ts';
import { isComputed, isTemplated } from '../expressions/template.ts';
import { childPath } from '../paths.ts';
import { reservedExchange } from '../reserved.ts';
import type { Action } from '../schema.ts';
import type { CheckedPlan } from './context.ts';

const isTooLong = (text: string) => Buffer.byteLength(text) > MAX_SHORT_STRING_BYTES;
const TOO_LONG = `must have at most ${MAX_SHORT_STRING_BYTES} bytes of UTF-8`;

/** `isAwaited`: the pipeline cannot go on until the action's task has ended. */
export function checkAmqp({ findings }: CheckedPlan, action: Action, path: string, isAwaited: boolean): void {
  const { exchange, format, headers = {}, reply = true, timeout } = action;
  const refuse = (what: string, text: string, problem: string | undefined, ...keys: string[]) =>
    problem && findings.add('INVALID_NAME', childPath(path, ...keys), `The ${what} ${quote(text)} ${problem}.`);

  if (exchange !== undefined) refuse('exchange', exchange, exchangeProblem(exchange), 'exchange');
  for (const name of Object.keys(headers)) refuse('header', name, headerProblem(name, format), 'headers', name);
  for (const field of ['routingKey', 'contentType'] as const) {
    const text = action[field] ?? '';
    if (!isComputed(text) && isTooLong(text)) refuse(field, text, TOO_LONG, field);
  }
  if (!isForeign(format)) return;

  const lacks = (field: string, ability: string, advice: string) => {
    const message = `A service that is sent the format ${quote(format)} cannot ${ability}. ${advice}`;
    findings.add('UNSUPPORTED_BY_FORMAT', childPath(path, field), message);
  };
  if (action.idempotent === false)
    lacks('idempotent', 'claim a task', 'Remove "idempotent", and have the service drop repeats by an id of your own.');
  if (action.runTimeout !== undefined) lacks('runTimeout', 'say when it begins a task', 'Use "timeout" instead.');
  if (isAwaited && reply && timeout === undefined) {
    const message =
      'The service may never answer, and the pipeline would then wait for ever. Add "timeout", or "reply": false if no answer is to come.';
    findings.add('NO_TIMEOUT', path, message);
  }
}

function exchangeProblem(exchange: string): string | undefined {
  if (isTemplated(exchange)) return 'must be plain text. Compute the "routingKey" instead';
  const reason = reservedExchange(exchange);
  return reason ? `is reserved: ${reason}` : amqpName.safeParse(exchange).error?.issues[0]?.message;
}

function headerProblem(name: string, format: Format | undefined): string | undefined {
  if (name === 'CC' || name === 'BCC') return 'would make RabbitMQ send the message to further queues';
  if (format === 'celery' && (name === 'id' || name === 'task')) return "is set by Celery's protocol";
  if (name === '' || name === '__proto__') return 'cannot be sent';
  if (isTemplated(name)) return 'must have a plain name. Only its value may be computed';
  return isTooLong(name) ? TOO_LONG : undefined;
}
