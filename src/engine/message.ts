/** The message that a queue task sends to its consumer. The engine builds it, and `src/delivery` encodes it. */

import { jsonEquals } from '../common/json/canonical.ts';
import type { Json, JsonObject } from '../common/json/exact.ts';
import { own } from '../common/json/exact.ts';
import { stringifyWithData } from '../common/json/printed.ts';
import { Refusal } from '../common/model/errors.ts';
import { publicId } from '../common/model/ids.ts';
import { MAX_MESSAGE_BYTES, MAX_NEW_MESSAGE_BYTES } from '../common/model/limits.ts';
import type { Draft } from './draft.ts';
import type { Locals } from './evaluate.ts';
import type { Pipeline, Policy } from './model.ts';
import { hideEarlierResults } from './secrets/messages.ts';
import { hideMembers, pathsAt } from './secrets/paths.ts';

// Symbols, so that these fields are never printed.
export const DATA_SOURCE = Symbol('data source');

export const TEXT = Symbol('text');

/** What was computed for a message that only RabbitMQ can deliver. It is stored with the message, but is not in its body. */
export interface AmqpFields {
  routingKey?: string;
  contentType?: string;
  headers?: JsonObject;
  /** Its `input` is the params that are not sensitive, as the action has none. */
  sendsParams?: true;
  /** For `failWhen`, if that may read them. */
  locals?: Pick<Locals, 'item' | 'index' | 'error'>;
}

/** Every field but the two that name the attempt. `messageAnswer` in `src/api/answers.ts` describes them for users. */
export interface TaskMessage {
  /** Printed first, so that a poll can tell such a message by its beginning. */
  amqp?: AmqpFields;
  addressName: string;
  pipelineId: string;
  planName: string;
  correlationId: string | null;
  sequence: number;
  fromState: string | null;
  state: string;
  nextStates: string[];
  timeoutMs?: number;
  runTimeoutMs?: number;
  params?: JsonObject;
  results?: JsonObject;
  input?: Json;
  undo?: JsonObject;
  sensitive?: true;
  /** What `params` and `results` were made from, so that the store can refer to them instead of keeping a copy. */
  [DATA_SOURCE]?: Pick<Pipeline, 'revision' | 'dataBytes' | 'secrets'>;
  /** Kept by `printMessage`: a message is printed for its row, and then for the broker. A changed copy must drop it. */
  [TEXT]?: string;
}

/** About what a message's field names, ids and names take. */
const ENVELOPE_BYTES = 300;

/** Builds a message, and counts it against the limits. An undo gives the `results` of its own round. */
export function buildMessage(
  draft: Draft,
  addressName: string,
  policy: Policy | undefined,
  data: Pick<TaskMessage, 'input' | 'undo' | 'sensitive' | 'results' | 'amqp'>,
): TaskMessage {
  const { id, planName, correlationId, sequence, visit, state, ending } = draft.pipeline;
  const { params, results, revision, dataBytes, secrets } = draft.pipeline;
  // An explicit input takes the place of params and results, and is the one thing that is never redacted.
  const hasInput = data.input !== undefined;
  const earlier = hasInput || !data.results || hasSameMembers(data.results, results) ? undefined : data.results;
  const message: TaskMessage = {
    amqp: data.amqp,
    addressName,
    pipelineId: publicId('pipeline', id),
    planName,
    correlationId,
    sequence,
    fromState: visit.fromState ?? null,
    state,
    nextStates: ending ? [] : [...draft.state.manual.keys()],
    timeoutMs: policy?.timeoutMs,
    runTimeoutMs: policy?.runTimeoutMs,
    params: hasInput ? undefined : hideMembers(params, pathsAt(secrets, 'params')),
    results: hasInput ? undefined : hideMembers(results, pathsAt(secrets, 'results')),
    input: data.input,
    undo: data.undo,
    sensitive: data.sensitive,
    [DATA_SOURCE]: hasInput || earlier ? undefined : { revision, dataBytes, secrets },
    [TEXT]: undefined,
  };
  if (earlier) message.results = hideEarlierResults(earlier, draft.pipeline, draft.world.secretSearchOf);
  const isSizeKnown = message.params === params && message.results === results && !data.undo && !data.amqp;
  chargeMessage(
    draft,
    isSizeKnown
      ? ENVELOPE_BYTES + message.nextStates.join().length + dataBytes
      : Buffer.byteLength(printMessage(message)),
  );
  return message;
}

/** A task with no result has a null in `given`, which is no reason to add one. */
const hasSameMembers = (given: JsonObject, current: JsonObject) =>
  Object.keys(current).every((name) => Object.hasOwn(given, name)) &&
  Object.entries(given).every(([name, value]) => jsonEquals(value, own(current, name) ?? null));

export function printMessage(message: TaskMessage): string {
  message[TEXT] ??= stringifyWithData(message);
  return message[TEXT];
}

/** Counts a message, an event or a child's params against the size limits of one message and of one command. */
export function chargeMessage(draft: Draft, bytes: number): void {
  draft.allowance.newMessageBytes += bytes;
  if (bytes > MAX_MESSAGE_BYTES || draft.allowance.newMessageBytes > MAX_NEW_MESSAGE_BYTES) {
    throw new Refusal(
      'TOO_LARGE',
      `A message may take ${MAX_MESSAGE_BYTES} bytes, and all those of one step ${MAX_NEW_MESSAGE_BYTES}. ` +
        'Give the actions an `input` with only what they need.',
    );
  }
}
