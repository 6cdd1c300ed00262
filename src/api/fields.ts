/** Fields that several of the API's schemas use. */
import { z } from 'zod';
import { Refusal } from '../common/model/errors.ts';
import { duration } from '../common/model/fields.ts';
import { ID_PREFIX, type IdKind, uuidOf } from '../common/model/ids.ts';
import { MAX_WAIT_MS } from '../common/model/limits.ts';
import { quote } from '../common/text/suggest.ts';
import { parseDuration } from '../common/time/duration.ts';

/** Accepts any text. A malformed id is reported later by `requireUuid`, as `NOT_FOUND`. */
function idOf(kind: IdKind) {
  return z.string().meta({ examples: [`${ID_PREFIX[kind]}019b7a1e-5c3d-7f20-8a41-6d2e9c0b7f15`] });
}

export const planId = idOf('plan');
export const pipelineId = idOf('pipeline');
export const transactionId = idOf('transaction');
export const taskId = idOf('task');
export const signalId = idOf('signal');
export const fileId = idOf('file');
export const jobId = idOf('job');
export const selectionId = idOf('selection');

export const wholeNumber = z.int().min(0);

export const wait = duration.refine((text) => (parseDuration(text) ?? 0) <= MAX_WAIT_MS, 'must be at most "1h"');

export function requireUuid(kind: IdKind, id: string): string {
  const uuid = uuidOf(kind, id);
  if (uuid !== undefined) return uuid;
  const actualKind = (Object.keys(ID_PREFIX) as IdKind[]).find((other) => uuidOf(other, id));
  const hint = actualKind ? `That is the id of a ${actualKind}. ` : '';
  const form = `A ${kind}'s id is "${ID_PREFIX[kind]}" and a uuid.`;
  throw new Refusal('NOT_FOUND', `There is no ${kind} ${quote(id)}. ${hint}${form}`);
}
