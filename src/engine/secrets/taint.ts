/** Keeps a pipeline's `secrets` up to date as values are added, reported, computed, replaced and passed on. */

import { type Json, type JsonObject, own } from '../../common/json/exact.ts';
import { Refusal } from '../../common/model/errors.ts';
import type { Failure } from '../../common/model/fields.ts';
import { MAX_DATA_BYTES } from '../../common/model/limits.ts';
import { type Actor, holdsPermission } from '../../common/model/permissions.ts';
import { MIN_SECRET_LENGTH } from '../../common/secrets/secret-matcher.ts';
import { quoteAll } from '../../common/text/suggest.ts';
import { isForeign } from '../../plan/amqp.ts';
import { type CompiledPlan, isSignalItem, resultNameOf } from '../../plan/compile.ts';
import type { Action } from '../../plan/schema.ts';
import {
  addPaths,
  mergePaths,
  pathsOfMembers,
  pathsOfTemplate,
  type SensitivePaths,
  sensitiveAt,
} from '../../plan/sensitive-paths.ts';
import type { Draft, World } from '../draft.ts';
import {
  isChildTask,
  type Origins,
  type Pipeline,
  type Secrets,
  type Sensitivity,
  type StoredFailure,
  type Task,
} from '../model.ts';
import { Unread } from '../unread.ts';
import { explicitParts, messageOf } from './messages.ts';
import {
  type HiddenPaths,
  hasPaths,
  pathsAt,
  provenanceAt,
  provenanceOfMembers,
  textsIn,
  withMember,
} from './paths.ts';
import { upgradePassedSecrets } from './upgrade.ts';

const ORIGINS = ['echoes', 'reported', 'withheld'] as const;

const originsBy = (pathsOf: (kind: keyof Origins) => SensitivePaths | undefined): Origins => ({
  echoes: pathsOf('echoes'),
  reported: pathsOf('reported'),
  withheld: pathsOf('withheld'),
});

/** `inherited` is from a parent. */
export function secretsAtStart(
  world: World,
  { sensitive: declared }: CompiledPlan,
  params: JsonObject,
  inherited?: Secrets,
) {
  if (!inherited) return declared && { marks: declared, tracksOriginsSince: 0 };
  const given = upgradePassedSecrets(world, inherited, { params });
  return { ...given, marks: mergePaths(declared, given.marks) ?? {} };
}

export function updateSecrets(draft: Draft, changes: Secrets): void {
  const { secrets, ending, error } = draft.pipeline;
  // A child's output can bring the first secret after a cancel. The cancel's reason is a caller's text: never search
  // it.
  if (!secrets && error && ending?.phase === 'cancelled') draft.update({ error: { ...error, verbatim: true } });
  draft.update({ secrets: { ...(secrets ?? firstSecrets(draft.plan)), ...changes } });
}

/**
 * Origins were not tracked until now. So a result counts as reported if, by the plan, only a consumer can have set it.
 */
function firstSecrets({ items, actions }: CompiledPlan): Secrets {
  const others = new Set([
    ...actions.filter(({ kind }) => kind !== 'queue').map(resultNameOf),
    ...items.flatMap(({ assign = {} }) => Object.keys(assign)),
    ...items.filter(isSignalItem).map(({ on }) => on.signal),
    ...items.filter(({ on }) => on === undefined).map(({ stateName }) => stateName),
  ]);
  const results = pathsOfMembers(actions.map(resultNameOf).map((name) => [name, !others.has(name) || undefined]));
  const reported = results && { results };
  return { marks: {}, reported, reportedEarlier: reported, tracksOriginsSince: 0 };
}

/** `marks` are only ever added, because the pipeline's history is redacted by them too. */
export function addSensitivity(
  draft: Draft,
  root: 'params' | 'results' | 'output',
  more: Sensitivity | undefined,
): void {
  if (!more) return;
  const known = draft.pipeline.secrets;
  const add = (kind: keyof Origins) => mergePaths(known?.[kind], pathsOfMembers([[root, more[kind]]]));
  if (ORIGINS.some((kind) => more[kind])) updateSecrets(draft, originsBy(add));
  if (!more.marks) return;
  const marks = mergePaths(
    known?.marks,
    pathsOfMembers([[root, addPaths(sensitiveAt(known?.marks, root), more.marks)]]),
  );
  if (marks !== known?.marks) updateSecrets(draft, { marks });
}

/** Records the origins of the result that now has this name, in place of those of the result before it. */
export function setResultOrigins(draft: Draft, name: string, origins: Origins = {}): void {
  const { secrets } = draft.pipeline;
  if (!secrets) return;
  const now = originsBy((kind) =>
    withMember(secrets[kind], 'results', withMember(sensitiveAt(secrets[kind], 'results'), name, origins[kind])),
  );
  if (ORIGINS.some((kind) => now[kind] !== secrets[kind])) updateSecrets(draft, now);
}

/** For a result that is about to be replaced or removed. Its secrets may still turn up in reports, so they are kept. */
export function retireResult(draft: Draft, name: string): void {
  const { secrets, results } = draft.pipeline;
  if (!secrets) return;
  rememberTexts(draft, textsIn(own(results, name), { marks: sensitiveAt(secrets.marks, 'results', name) }));
  setResultOrigins(draft, name);
}

/** The origins that a transaction stores with its `results`. */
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

/** For secret texts that params and results do not hold, but that a past or future report may repeat. */
export function rememberTexts(draft: Draft, more: readonly string[]): void {
  if (more.length === 0) return;
  const known = draft.pipeline.secrets?.texts ?? [];
  const texts = [...new Set([...known, ...more.filter((text) => text.length >= MIN_SECRET_LENGTH)])];
  if (texts.length > known.length) updateSecrets(draft, { texts });
}

/** For a value that goes to or from a consumer without being stored. Its secrets are added when the command ends. */
export function rememberSecretsIn(draft: Draft, value: Json, paths: HiddenPaths): void {
  const texts = textsIn(value, paths).filter(Boolean);
  if (texts.length === 0) return;
  for (const text of draft.secretSearch.unknownAmong(texts)) draft.allowance.computedSecrets.push(text);
}

/** A loop that exceeds the limit is stopped. Forgetting old texts instead would show their echoes in the history. */
export function assertSecretsFit({ pipeline: { secrets } }: Draft): void {
  if (!secrets?.texts || secrets.texts.reduce((sum, text) => sum + text.length + 3, 0) <= MAX_DATA_BYTES) return;
  const limit = `A pipeline keeps track of at most ${MAX_DATA_BYTES} characters of replaced and computed sensitive values.`;
  throw new Refusal('TOO_LARGE', `${limit} Let a long loop continue as a new pipeline.`);
}

/** A shift may repeat a param only with the same value. For a sensitive param, success would confirm a guess. */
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
 * What another pipeline must know to hide the params or the output that it is given. A child gets this even if it is
 * given nothing sensitive. That makes it track its reports, which its parent will search for the parent's own secrets.
 */
export function secretsToPassOn(draft: Draft, given: JsonObject, sensitivity: Sensitivity): Secrets {
  const texts = draft.secretSearch.textsToPassOn(given, sensitivity);
  return { ...sensitivity, texts: texts.length > 0 ? texts : undefined, tracksOriginsSince: 0 };
}

/** Takes over the secrets that come with a child's output. Returns the fields that the child's task must store. */
export function takeSecretsOfOutput(draft: Draft, name: string, output: Json, passed: Secrets) {
  const { marks, echoes, texts = [] } = upgradePassedSecrets(draft.world, passed, { output });
  if (!draft.pipeline.secrets) updateSecrets(draft, {});
  addSensitivity(draft, 'results', { marks: pathsOfMembers([[name, sensitiveAt(marks, 'output')]]) });
  rememberSecretsIn(draft, texts, { marks: true });
  return { echoes: sensitiveAt(echoes, 'output'), provenance: provenanceAt(passed, 'output') };
}

/** The paths at which a report repeats a long secret from the task's own input. */
export function echoesInReport(draft: Draft, task: Task, report: Json | undefined): SensitivePaths | undefined {
  if (!draft.pipeline.secrets || report === undefined || task.mayBeSensitive === false) return undefined;
  if (task.mayRepeatSecrets) return draft.secretSearch.echoesIn(report);
  const message = messageOf(draft, task);
  // Any other input holds a secret only if a caller guessed it, and a match would confirm that guess.
  if (!message?.sensitive) return undefined;
  return draft.secretSearch.echoesOfInput([...explicitParts(message), message.undo ?? null], report);
}

/**
 * The tasks whose results repeat a secret, each with the paths. Unread results are searched only if they may yet be
 * copied to `results`: a long loop's would not fit in memory, and they are searched whenever they are shown.
 */
export function echoesOnTasks(draft: Draft, search: 'echoesIn' | 'legacyEchoesIn'): [Task, SensitivePaths][] {
  const { sequence, revision, secrets, fanOuts } = draft.pipeline;
  const echoesIn = draft.secretSearch[search];
  const mayBeCopied = (task: Task) =>
    task.element ? fanOuts?.[task.element.fanOutId] : task.sequence === sequence && task.status !== 'done';
  // A fan-out's results are searched below, in slices.
  const mayEcho = (task: Task) =>
    task.result !== undefined && (mayBeCopied(task) || (!(task.result instanceof Unread) && echoesIn(task.result)));
  const tasks = draft.searchTasks(JSON.stringify([search, sequence, revision, secrets]), mayEcho);
  draft.readAhead(tasks.map(({ result }) => result));
  const found = draft.map(tasks, ({ result }) => echoesIn(draft.read(result ?? null)));
  return tasks.flatMap((task, index) => (found[index] ? [[task, found[index]]] : []));
}

/** Call it once a task's result has been set, with the task, or with the finished elements of its fan-out. */
export function setTaskResultOrigins(draft: Draft, name: string, result: Json, tasks: Task[]): void {
  // A late result does not replace a newer one.
  if (!draft.pipeline.secrets || own(draft.pipeline.results, name) !== result) return;
  const [first] = tasks;
  const byIndex = () => pathsOfMembers(tasks.map(({ element, echoes }) => [String(element?.index), echoes]));
  const ofChildren = () =>
    first?.element
      ? provenanceOfMembers(tasks.map((task) => [String(task.element?.index), task.provenance]))
      : first?.provenance;
  const provenance = first && !isChildTask(first) ? { reported: true as const } : ofChildren();
  setResultOrigins(draft, name, { echoes: first?.element ? byIndex() : first?.echoes, ...provenance });
}

/** Call it before a consumer's shift adds its params. */
export function recordReportedParams(draft: Draft, given: JsonObject = {}, echoes?: SensitivePaths): void {
  if (!draft.pipeline.secrets) return;
  const isNew = (key: string) => own(draft.pipeline.params, key) === undefined;
  const newKeys = Object.keys(given).filter(isNew);
  addSensitivity(draft, 'params', {
    echoes: pathsOfMembers(Object.entries(echoes ?? {}).filter(([key]) => isNew(key))),
    reported: pathsOfMembers(newKeys.map((key) => [key, true])),
  });
}

/**
 * The params and results that hold anything reported, and `input` if it reads one of them. A message's span leaves
 * these out, because it is made without the pipeline and so cannot search them for secrets.
 */
export function reportedParts({ pipeline: { secrets, trace } }: Draft, action?: Action): SensitivePaths | undefined {
  const paths = trace && mergePaths(secrets?.reported, secrets?.withheld);
  if (!paths) return undefined;
  const namesIn = (root: string) =>
    pathsOfMembers(Object.keys(sensitiveAt(paths, root) ?? {}).map((name) => [name, true]));
  const reported = pathsOfMembers(['params', 'results'].map((root) => [root, namesIn(root)]));
  if (!reported) return undefined;
  const { input = isForeign(action?.format) ? '${params}' : undefined, forEach } = action ?? {};
  const readsReport = !action || [input, forEach].some((part) => pathsOfTemplate(part, reported));
  return withMember(reported, 'input', readsReport || undefined);
}

/**
 * Flags an error that no consumer wrote, and that may quote a caller, so that it is never searched for secrets. A child
 * with no secrets flags it too, because its parent may have some.
 */
export function verbatim({ pipeline: { secrets, parent } }: Draft, failure: Failure): StoredFailure {
  return secrets || parent ? { ...failure, verbatim: true } : failure;
}

/** The refusal of a report may quote it, and is logged, parked or kept as the task's error. */
export function redactRefusal(draft: Draft, error: unknown): unknown {
  if (!(error instanceof Refusal) || !draft.pipeline.secrets) return error;
  const { redactReport } = draft.secretSearch;
  return new Refusal(error.code, redactReport(error.message), redactReport(error.details));
}
