/** Tracks which of a pipeline's values consumers reported, and where those repeat a secret. */

import { Refusal } from '../../common/errors.ts';
import type { Failure } from '../../common/fields.ts';
import { type Json, type JsonObject, own } from '../../common/json.ts';
import type { Action } from '../../plan/schema.ts';
import {
  mergePaths,
  pathsOfMembers,
  pathsOfTemplate,
  type SensitivePaths,
  sensitiveAt,
} from '../../plan/sensitive-paths.ts';
import type { Draft } from '../draft.ts';
import { isChildTask, type StoredFailure, type Task } from '../model.ts';
import { provenanceOfMembers, withMember } from './paths.ts';
import { addSensitivity, setResultOrigins } from './taint.ts';

/** The paths at which a report repeats a long secret from the task's own input. */
export function echoesInReport(draft: Draft, { payload }: Task, report: Json | undefined): SensitivePaths | undefined {
  if (!draft.pipeline.secrets || report === undefined || payload === null) return undefined;
  // Any other input holds a secret only if a caller guessed it, and a match would confirm that guess.
  const message = draft.world.messageCodec.decodeIfSensitive(payload);
  return message && draft.secretSearch.echoesOfInput([message.input ?? null, message.undo ?? null], report);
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
  const readsReport = !action || [action.input, action.forEach].some((part) => pathsOfTemplate(part, reported));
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
