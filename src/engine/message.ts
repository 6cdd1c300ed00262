/** The payload that a task stores: every field of its message but the two that name the attempt. */

import { Refusal } from '../common/errors.ts';
import { publicId } from '../common/ids.ts';
import type { Json, JsonObject } from '../common/json.ts';
import { MAX_MESSAGE_BYTES, MAX_NEW_MESSAGE_BYTES } from '../common/limits.ts';
import { stringifyWithData } from '../common/printed.ts';
import type { Draft } from './draft.ts';
import type { Policy } from './model.ts';
import { hideMembers, pathsAt } from './secrets/paths.ts';

export function messagePayload(
  draft: Draft,
  addressName: string,
  policy: Policy | undefined,
  data: { input?: Json; undo?: JsonObject; sensitive?: true },
): string {
  const { id, planName, correlationId, sequence, visit, state, params, results, ending, secrets } = draft.pipeline;
  // An explicit input takes the place of params and results, and is the one thing that is never redacted.
  const hasInput = data.input !== undefined;
  const payload = stringifyWithData({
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
  });
  return chargePayload(draft, payload);
}

/** Counts a payload against what one message and one command may take. */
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
