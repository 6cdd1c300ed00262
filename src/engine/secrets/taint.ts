/** Keeps a pipeline's `secrets` true as values are added, computed, replaced and passed on. */

import { Echoes, SHORTEST_ECHO } from '../../common/echoes.ts';
import { Refusal } from '../../common/errors.ts';
import { isJsonObject, type Json, type JsonObject } from '../../common/json.ts';
import { MAX_DATA_BYTES } from '../../common/limits.ts';
import { addMarks, type Marks, marksAt, marksOfMembers, mergeAll, mergeMarks } from '../../plan/marks.ts';
import type { Draft } from '../draft.ts';
import type { Secrets } from '../model.ts';
import { textsIn, Veil, veilOf } from './veil.ts';

/** `inherited` is from a parent. */
export function secretsAtStart(declared: Marks | undefined, params: JsonObject, inherited?: Secrets) {
  if (!inherited) return declared && { marks: declared };
  const { marks, texts = [] } = inherited;
  const echoed = marksOfEchoedParams(new Veil(undefined, new Echoes(texts)), params);
  return { marks: mergeAll([declared, marks, echoed && { params: echoed }]) ?? {}, texts };
}

/** Marks are only ever added, because the pipeline's history is redacted by them too. */
export function mark(draft: Draft, root: 'params' | 'results' | 'output', more: Marks | undefined): void {
  if (more === undefined) return;
  const { secrets } = draft.pipeline;
  const marks = mergeMarks(secrets?.marks, marksOfMembers([[root, addMarks(marksAt(secrets?.marks, root), more)]]));
  if (marks !== secrets?.marks) draft.update({ secrets: { ...secrets, marks } });
}

/** For sensitive texts that params and results do not hold, but that a consumer may have repeated, or may yet. */
export function remember(draft: Draft, more: readonly string[]): void {
  if (more.length === 0) return;
  const { secrets } = draft.pipeline;
  const known = secrets?.texts ?? [];
  const texts = [...new Set([...known, ...more.filter((text) => text.length >= SHORTEST_ECHO)])];
  if (texts.length > known.length) draft.update({ secrets: { marks: secrets?.marks ?? {}, texts } });
}

/** For a value that passes to or from a consumer without being kept. It is remembered when the command ends. */
export function rememberSent(draft: Draft, value: Json, marks: Marks | undefined): void {
  let veil: Veil | undefined;
  for (const text of textsIn(value, marks)) {
    veil ??= veilOf(draft.pipeline);
    if (text && !veil.knows(text)) draft.allowance.computedSecrets.push(text);
  }
}

/** A loop that outgrows the limit stops, because to forget a text would show its echoes in the history. */
export function assertSecretsFit({ pipeline: { secrets } }: Draft): void {
  if (!secrets?.texts || secrets.texts.reduce((sum, text) => sum + text.length + 3, 0) <= MAX_DATA_BYTES) return;
  const limit = `A pipeline keeps track of at most ${MAX_DATA_BYTES} characters of replaced and computed sensitive values.`;
  throw new Refusal('TOO_LARGE', `${limit} Let a long loop continue as a new pipeline.`);
}

/** The parts of a value that repeat a sensitive text. */
function marksOfEchoes(veil: Veil, value: Json): Marks | undefined {
  if (Array.isArray(value)) return mergeAll(value.map((element) => marksOfEchoes(veil, element)));
  if (!isJsonObject(value)) return veil.json(value) !== value || undefined;
  return Object.keys(value).some((key) => veil.key(key) !== key) || marksOfEchoedParams(veil, value);
}

export function marksOfEchoedParams(veil: Veil, params: JsonObject): Marks | undefined {
  return marksOfMembers(Object.entries(params).map(([key, value]) => [key, marksOfEchoes(veil, value)]));
}

/** What another pipeline must know to hide the params or the output that it is given. */
export function secretsToPassOn(draft: Draft, given: JsonObject, marks: Marks | undefined): Secrets | undefined {
  const texts = new Set<string>();
  const veil = veilOf(draft.pipeline);
  for (const value of Object.values(given)) veil.json(value, (echo) => texts.add(echo));
  // The marks already tell it of these.
  for (const text of textsIn(given, marks)) texts.delete(text);
  return marks === undefined && texts.size === 0 ? undefined : { marks, texts: [...texts] };
}

/** A refusal is veiled where it arises: by the time that it is sent, the values of the refused command are gone. */
export function veiledRefusal(draft: Draft, error: unknown): unknown {
  if (!(error instanceof Refusal) || !draft.pipeline.secrets) return error;
  const veil = veilOf(draft.pipeline);
  return new Refusal(error.code, veil.text(error.message), veil.json(error.details));
}
