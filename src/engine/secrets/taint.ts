/** Keeps a pipeline's `secrets` true as values are added, computed, replaced and passed on. */

import { Refusal } from '../../common/errors.ts';
import { type Json, type JsonObject, own } from '../../common/json.ts';
import { MAX_DATA_BYTES } from '../../common/limits.ts';
import { type Actor, holdsPermission } from '../../common/permissions.ts';
import { SHORTEST_ECHO } from '../../common/secret-matcher.ts';
import { quoteAll } from '../../common/suggest.ts';
import { type CompiledPlan, resultNameOf } from '../../plan/compile.ts';
import { addPaths, mergePaths, pathsOfMembers, type SensitivePaths, sensitiveAt } from '../../plan/sensitive-paths.ts';
import type { Draft } from '../draft.ts';
import type { Origins, Pipeline, Provenance, Secrets } from '../model.ts';
import { type HiddenPaths, hasPaths, pathsAt, provenanceAt, withMember } from './paths.ts';
import { scrubReported, textsIn, textsOf } from './texts.ts';
import { upgradeHandover } from './upgrade.ts';

type Root = 'params' | 'results' | 'output';

const ORIGINS = ['echoes', 'reported', 'withheld'] as const;

const originsBy = (pathsOf: (kind: keyof Origins) => SensitivePaths | undefined): Origins => ({
  echoes: pathsOf('echoes'),
  reported: pathsOf('reported'),
  withheld: pathsOf('withheld'),
});

/** `inherited` is from a parent. */
export function secretsAtStart(declared: SensitivePaths | undefined, params: JsonObject, inherited?: Secrets) {
  if (!inherited) return declared && { marks: declared, tracksOriginsSince: 0 };
  const given = upgradeHandover(inherited, { params });
  return { ...given, marks: mergePaths(declared, given.marks) ?? {} };
}

export function updateSecrets(draft: Draft, changes: Secrets): void {
  const { secrets, ending, error } = draft.pipeline;
  // A child's output can bring the first secret after a cancel, whose reason is a caller's text.
  if (!secrets && error && ending?.phase === 'cancelled') draft.update({ error: { ...error, verbatim: true } });
  draft.update({ secrets: { ...(secrets ?? firstSecrets(draft.plan)), ...changes } });
}

/** A pipeline with no secrets keeps no origins, so its plan must tell which results only consumers can have given. */
function firstSecrets({ items, actions }: CompiledPlan): Secrets {
  const others = new Set([
    ...actions.filter(({ kind }) => kind !== 'queue').map(resultNameOf),
    ...items.flatMap(({ on, stateName, assign = {} }) => [
      ...Object.keys(assign),
      typeof on === 'object' && 'signal' in on ? on.signal : on === undefined && stateName,
    ]),
  ]);
  const results = pathsOfMembers(actions.map(resultNameOf).map((name) => [name, !others.has(name) || undefined]));
  const reported = results && { results };
  return { marks: {}, reported, reportedEarlier: reported, tracksOriginsSince: 0 };
}

/** SensitivePaths are only ever added, because the pipeline's history is redacted by them too. */
export function mark(draft: Draft, root: Root, more: SensitivePaths | undefined): void {
  if (more === undefined) return;
  const known = draft.pipeline.secrets?.marks;
  const marks = mergePaths(known, pathsOfMembers([[root, addPaths(sensitiveAt(known, root), more)]]));
  if (marks !== known) updateSecrets(draft, { marks });
}

export function addOrigins(draft: Draft, root: Root, more: Origins): void {
  const known = draft.pipeline.secrets;
  const add = (kind: keyof Origins) => mergePaths(known?.[kind], pathsOfMembers([[root, more[kind]]]));
  if (ORIGINS.some((kind) => more[kind])) updateSecrets(draft, originsBy(add));
}

/** Says where the current result of this name came from. What held for the value before it no longer does. */
export function noteResult(draft: Draft, name: string, origins: Origins = {}): void {
  const { secrets } = draft.pipeline;
  if (!secrets) return;
  const now = originsBy((kind) =>
    withMember(secrets[kind], 'results', withMember(sensitiveAt(secrets[kind], 'results'), name, origins[kind])),
  );
  if (ORIGINS.some((kind) => now[kind] !== secrets[kind])) updateSecrets(draft, now);
}

/** For a result that is about to be replaced or removed. */
export function retireResult(draft: Draft, name: string): void {
  const { secrets, results } = draft.pipeline;
  if (!secrets) return;
  remember(draft, textsIn(own(results, name), { marks: sensitiveAt(secrets.marks, 'results', name) }));
  noteResult(draft, name);
}

/** What a transaction keeps with the results that came with it. */
export function originsOfNewResults({ secrets, visit: { newResults } }: Pipeline): Origins | undefined {
  if (!secrets || !newResults) return undefined;
  const pick = (paths: SensitivePaths | undefined) =>
    withMember(
      undefined,
      'results',
      pathsOfMembers(newResults.map((name) => [name, sensitiveAt(paths, 'results', name)])),
    );
  return originsBy((kind) => pick(secrets[kind]));
}

/** For sensitive texts that params and results do not hold, but that a consumer may have repeated, or may yet. */
export function remember(draft: Draft, more: readonly string[]): void {
  if (more.length === 0) return;
  const known = draft.pipeline.secrets?.texts ?? [];
  const texts = [...new Set([...known, ...more.filter((text) => text.length >= SHORTEST_ECHO)])];
  if (texts.length > known.length) updateSecrets(draft, { texts });
}

/** For a value that passes to or from a consumer without being kept. It is remembered when the command ends. */
export function rememberSent(draft: Draft, value: Json, paths: HiddenPaths): void {
  const texts = textsIn(value, paths);
  if (texts.length === 0) return;
  const { all } = textsOf(draft.pipeline);
  for (const text of texts) if (text && !all.has(text)) draft.allowance.computedSecrets.push(text);
}

/** A loop that outgrows the limit stops, because to forget a text would show its echoes in the history. */
export function assertSecretsFit({ pipeline: { secrets } }: Draft): void {
  if (!secrets?.texts || secrets.texts.reduce((sum, text) => sum + text.length + 3, 0) <= MAX_DATA_BYTES) return;
  const limit = `A pipeline keeps track of at most ${MAX_DATA_BYTES} characters of replaced and computed sensitive values.`;
  throw new Refusal('TOO_LARGE', `${limit} Let a long loop continue as a new pipeline.`);
}

/** A shift may repeat a param only with the same value, so to let it repeat a sensitive one would confirm a guess. */
export function assertNoGuess({ actor, pipeline: { params, secrets } }: Draft, given: JsonObject = {}): void {
  // An init with `toState` shifts with the params that it has just stored.
  if (!secrets || given === params || holdsPermission(actor, 'sensitive:read')) return;
  const isSet = (key: string) => own(params, key) !== undefined;
  const keys = Object.keys(given).filter((key) => isSet(key) && hasPaths(pathsAt(secrets, 'params', key)));
  if (keys.length === 0) return;
  const message = `These params are sensitive and already set, so they cannot be sent again: ${quoteAll(keys)}. Leave them out.`;
  throw new Refusal('PARAM_CONFLICT', message, { keys });
}

/** An init that repeats a correlation id is accepted only with the same params, which would confirm a guess at them. */
export function mayRepeatInit({ initiator, params, secrets }: Pipeline, actor: Actor): boolean {
  const hidesParams = textsIn(params, pathsAt(secrets, 'params')).some(Boolean);
  return !hidesParams || actor.name === initiator.name || holdsPermission(actor, 'sensitive:read');
}

/**
 * What another pipeline must know to hide the params or the output that it is given. A child gets this even where it is
 * given nothing sensitive, so that it keeps track of its reports, in which its parent will seek its own secrets.
 */
export function secretsToPassOn(draft: Draft, given: JsonObject, paths: HiddenPaths, provenance?: Provenance): Secrets {
  const { all } = textsOf(draft.pipeline);
  // It holds "Bearer tok_1", say, and must know "tok_1" when a consumer repeats that alone.
  const parts = new Set<string>();
  const addPart = (echo: string) => parts.add(all.sourceOf(echo));
  for (const text of textsIn(given, paths)) all.scrub(text, addPart);
  scrubReported(given, mergePaths(provenance?.reported, provenance?.withheld), all, addPart);
  for (const text of textsIn(given, { marks: paths.marks })) parts.delete(text);
  return { ...paths, ...provenance, texts: parts.size > 0 ? [...parts] : undefined, tracksOriginsSince: 0 };
}

/** For the secrets that come with a child's output. Gives what its task must keep of them. */
export function takeSecretsOfOutput(draft: Draft, name: string, output: Json, passed: Secrets) {
  const { marks, echoes, texts = [] } = upgradeHandover(passed, { output });
  if (!draft.pipeline.secrets) updateSecrets(draft, {});
  mark(draft, 'results', pathsOfMembers([[name, sensitiveAt(marks, 'output')]]));
  rememberSent(draft, texts, { marks: true });
  return { echoes: sensitiveAt(echoes, 'output'), provenance: provenanceAt(passed, 'output') };
}
