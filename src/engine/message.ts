/** The message that a queue task sends to its consumer. The engine builds it, and `src/delivery` encodes it. */

import type { Json, JsonObject } from '../common/json/exact.ts';
import { Refusal } from '../common/model/errors.ts';
import { publicId } from '../common/model/ids.ts';
import { MAX_MESSAGE_BYTES, MAX_NEW_MESSAGE_BYTES } from '../common/model/limits.ts';
import type { Draft } from './draft.ts';
import type { Policy } from './model.ts';
import { hideMembers, pathsAt } from './secrets/paths.ts';

/** Every field but the two that name the attempt. `messageAnswer` in `src/api/answers.ts` describes them for users. */
export interface TaskMessage {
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
}

/** Between a message and the `payload` that its task stores. */
export interface MessageCodec {
  encode(message: TaskMessage): string;
  decode(payload: string): TaskMessage;
  /** Undefined unless the message is `sensitive`. For any other message this is much cheaper than `decode`. */
  decodeIfSensitive(payload: string): TaskMessage | undefined;
}

export function buildMessage(
  draft: Draft,
  addressName: string,
  policy: Policy | undefined,
  data: Pick<TaskMessage, 'input' | 'undo' | 'sensitive'>,
): TaskMessage {
  const { id, planName, correlationId, sequence, visit, state, params, results, ending, secrets } = draft.pipeline;
  // An explicit input takes the place of params and results, and is the one thing that is never redacted.
  const hasInput = data.input !== undefined;
  return {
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
  };
}

/** Counts a payload against the size limits of one message and of one command, and returns it. */
export function chargePayload(draft: Draft, payload: string): string {
  const bytes = Buffer.byteLength(payload);
  draft.allowance.newMessageBytes += bytes;
  if (bytes > MAX_MESSAGE_BYTES || draft.allowance.newMessageBytes > MAX_NEW_MESSAGE_BYTES) {
    throw new Refusal(
      'TOO_LARGE',
      `A message may take ${MAX_MESSAGE_BYTES} bytes, and all those of one step ${MAX_NEW_MESSAGE_BYTES}. ` +
        'Give the actions an `input` with only what they need.',
    );
  }
  return payload;
}
