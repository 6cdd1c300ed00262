/** Values that become sensitive in the middle of a pipeline's life. */
import type { JsonObject } from '../../common/json.ts';
import { resultNameOf } from '../../plan/compile.ts';
import {
  mergePaths,
  pathsOfMembers,
  pathsOfTemplate,
  type SensitivePaths,
  sensitiveAt,
  spreadPaths,
} from '../../plan/sensitive-paths.ts';
import type { Hide } from '../commands.ts';
import type { Draft } from '../draft.ts';
import { isChildTask, isQueueTask, type Task } from '../model.ts';
import { hideMembers, marksCovering, pathsAt } from './paths.ts';
import { childActionsOf, marksFromChild, sendMarksToChildren, sendMarksToParent } from './relatives.ts';
import { addSensitivity, reportedParts, updateSecrets } from './taint.ts';
import { pathsOfCopies } from './upgrade.ts';

/** Handles a `hide` command from the parent, or from the child of `task`. */
export function hideForRelative(draft: Draft, { marks, texts }: Hide, task: Task | undefined): void {
  const { params, results } = draft.pipeline;
  if (texts) adoptMarks(draft, pathsOfCopies({ params, results }, new Set(texts)));
  else if (task) adoptMarks(draft, marksFromChild(draft, task, marks));
  else adoptMarks(draft, marks, true);
}

/** Makes more paths sensitive, and with them all that the plan may already have computed from them. */
export function adoptMarks(draft: Draft, more: SensitivePaths | undefined, isFromParent = false): void {
  const { definition } = draft.plan;
  const known = draft.pipeline.secrets?.marks;
  const declared = mergePaths(known, more);
  if (declared === known) return;
  const marks = spreadPaths(definition, declared);
  updateSecrets(draft, { marks });
  if (draft.pipeline.output !== undefined)
    addSensitivity(draft, 'output', { marks: pathsOfTemplate(draft.state.output ?? definition.output, marks) });
  findEarlierEchoes(draft);
  redactStoredMessages(draft);
  sendMarksToParent(draft, isFromParent ? mergePaths(declared, { params: true }) : known);
  sendMarksToChildren(draft, known);
}

/** The paths at which `data` repeats a long secret. Only the members that `searched` names are looked at. */
function echoesAmong(draft: Draft, data: JsonObject, searched: SensitivePaths | undefined): SensitivePaths | undefined {
  const { echoesIn } = draft.secretSearch;
  return pathsOfMembers(
    Object.entries(data).map(([name, value]) => [name, sensitiveAt(searched, name) && echoesIn(value)]),
  );
}

/**
 * Until now every message carried the value unhidden. So any report may repeat it, as may what was computed from one.
 */
function findEarlierEchoes(draft: Draft): void {
  const { params, results, output, secrets } = draft.pipeline;
  const { definition } = draft.plan;
  // A child will send the paths of the copies in its output, but too late for the next step, or never if it was purged.
  const fromChildren = pathsOfMembers(childActionsOf(draft.plan).map((action) => [resultNameOf(action), true]));
  addSensitivity(draft, 'results', { marks: marksCovering(results, echoesAmong(draft, results, fromChildren)) });

  const sources = mergePaths(secrets?.reported, fromChildren && { results: fromChildren });
  const searched = spreadPaths({ items: definition.items }, sources);
  addSensitivity(draft, 'params', { echoes: echoesAmong(draft, params, sensitiveAt(searched, 'params')) });
  addSensitivity(draft, 'results', { echoes: echoesAmong(draft, results, sensitiveAt(searched, 'results')) });
  const { echoesIn } = draft.secretSearch;
  if (output !== undefined && pathsOfTemplate(draft.state.output ?? definition.output, searched))
    addSensitivity(draft, 'output', { echoes: echoesIn(output) });
  // A result that is stored on its task may yet be copied to `results`, as a fan-out's are at the join.
  for (const task of draft.tasksWhere((task) => task.result !== undefined && !isChildTask(task))) {
    const echoes = mergePaths(task.echoes, echoesIn(task.result ?? null));
    if (echoes !== task.echoes) draft.updateTask(task.id, { echoes });
  }
}

/** Messages were built before a value became sensitive, and a retry would send them again. */
function redactStoredMessages(draft: Draft): void {
  const { secrets } = draft.pipeline;
  const { messageCodec } = draft.world;
  for (const { id, payload } of draft.tasksWhere(isQueueTask)) {
    if (payload === null) continue;
    const message = messageCodec.decode(payload);
    const { params, results, input = null } = message;
    if (params && results) {
      // Its results may be older than the pipeline's, and have other echoes.
      const searched = sensitiveAt(mergePaths(secrets?.reported, secrets?.echoes), 'results');
      const echoes = echoesAmong(draft, results, searched);
      message.params = hideMembers(params, pathsAt(secrets, 'params'));
      message.results = hideMembers(results, { marks: sensitiveAt(secrets?.marks, 'results'), echoes });
    } else if (draft.secretSearch.echoesIn(input)) message.sensitive = true;
    draft.updateTask(id, { payload: messageCodec.encode(message), reportedParts: reportedParts(draft) });
  }
}
