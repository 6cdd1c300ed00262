/** The two places where the engine seeks sensitive texts: in a task's report, and in an error that a consumer gave. */

import { Refusal } from '../../common/errors.ts';
import type { Failure } from '../../common/fields.ts';
import { type Json, type JsonObject, own, parseJson } from '../../common/json.ts';
import { SecretMatcher } from '../../common/secret-matcher.ts';
import type { Action } from '../../plan/schema.ts';
import { pathsOfMembers, pathsOfTemplate, type SensitivePaths } from '../../plan/sensitive-paths.ts';
import { redactorOf } from '../../redaction/redactor.ts';
import type { Draft } from '../draft.ts';
import type { StoredFailure, Task } from '../model.ts';
import { echoesBetween, provenanceOfMembers, withMember } from './paths.ts';
import { namesWithReports } from './provenance.ts';
import { addOrigins, noteResult } from './taint.ts';
import { scrub, textsOf } from './texts.ts';

/** The places where a report repeats a long sensitive text that the task's own input carried. */
export function echoesInReport(
  { pipeline }: Draft,
  { payload }: Task,
  report: Json | undefined,
): SensitivePaths | undefined {
  if (!pipeline.secrets || report === undefined || !payload?.includes('"sensitive":true')) return undefined;
  const { input = null, undo = null, sensitive } = parseJson(payload) as JsonObject;
  // An input that reads no sensitive path may still hold a caller's guess.
  if (!sensitive) return undefined;
  const carried: string[] = [];
  const { long } = textsOf(pipeline);
  scrub([input, undo], long, (echo) => carried.push(long.sourceOf(echo)));
  return echoesBetween(report, scrub(report, new SecretMatcher(carried)));
}

/** Call it once a task's result has been set, with the task, or with the finished elements of its fan-out. */
export function noteTaskResult(draft: Draft, name: string, result: Json, tasks: Task[]): void {
  // A late result does not replace a newer one.
  if (!draft.pipeline.secrets || own(draft.pipeline.results, name) !== result) return;
  const [first] = tasks;
  const byIndex = () => pathsOfMembers(tasks.map(({ element, echoes }) => [String(element?.index), echoes]));
  const ofChildren = () =>
    first?.element
      ? provenanceOfMembers(tasks.map((task) => [String(task.element?.index), task.provenance]))
      : first?.provenance;
  const provenance = first && !first.child ? { reported: true as const } : ofChildren();
  noteResult(draft, name, { echoes: first?.element ? byIndex() : first?.echoes, ...provenance });
}

/** Call it before a consumer's shift adds its params. */
export function noteReportedParams(draft: Draft, given: JsonObject = {}, echoes?: SensitivePaths): void {
  if (!draft.pipeline.secrets) return;
  const isNew = (key: string) => own(draft.pipeline.params, key) === undefined;
  const newKeys = Object.keys(given).filter(isNew);
  addOrigins(draft, 'params', {
    echoes: pathsOfMembers(Object.entries(echoes ?? {}).filter(([key]) => isNew(key))),
    reported: pathsOfMembers(newKeys.map((key) => [key, true])),
  });
}

/** A message's span is made without its pipeline, and so cannot seek secrets in these parts. It leaves them out. */
export function reportedParts({ pipeline: { secrets, trace } }: Draft, action?: Action): SensitivePaths | undefined {
  const reported = trace && secrets && namesWithReports(secrets);
  if (!reported) return undefined;
  const readsReport = !action || [action.input, action.forEach].some((part) => pathsOfTemplate(part, reported));
  return withMember(reported, 'input', readsReport || undefined);
}

/** For an error that may quote a caller, and that no consumer wrote. A parent may have secrets where its child has none. */
export function verbatim({ pipeline: { secrets, parent } }: Draft, failure: Failure): StoredFailure {
  return secrets || parent ? { ...failure, verbatim: true } : failure;
}

/** A fan-out passes one error on to each of its tasks. */
const passedOn = new WeakMap<StoredFailure, { marks: SensitivePaths | undefined; error: Failure }>();

/** An error as an expression's value, or a parent, gets it. Plans branch on codes, so no chance match may change one. */
export function errorToPassOn({ pipeline }: Draft, stored: StoredFailure): Failure {
  const { secrets } = pipeline;
  if (!secrets || stored.verbatim) return redactorOf(pipeline).failure(stored);
  const known = passedOn.get(stored);
  if (known && known.marks === secrets.marks) return known.error;
  const error = redactorOf(pipeline).failure(stored);
  for (const field of ['code', 'category'] as const) {
    const text = stored[field];
    if (text !== undefined) error[field] = textsOf(pipeline).long.scrub(text);
  }
  passedOn.set(stored, { marks: secrets.marks, error });
  return error;
}

/** The refusal of a report may quote it, and is logged, parked or kept as the task's error. */
export function refusalOfReport({ pipeline }: Draft, error: unknown): unknown {
  if (!(error instanceof Refusal) || !pipeline.secrets) return error;
  const redactor = redactorOf(pipeline);
  return new Refusal(error.code, redactor.report(error.message), redactor.report(error.details));
}
