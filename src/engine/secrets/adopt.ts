/** Values that become sensitive in the middle of a pipeline's life. */
import { type JsonObject, parseJson, stringifyJson } from '../../common/json.ts';
import { type CompiledPlan, resultNameOf } from '../../plan/compile.ts';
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
import type { Task } from '../model.ts';
import { echoesBetween, hideMembers, pathsAt, pathsOfEchoes } from './paths.ts';
import { childActionsOf, marksFromChild, tellChildrenOfMarks, tellParentOfPaths } from './relatives.ts';
import { reportedParts } from './reports.ts';
import { addOrigins, mark, updateSecrets } from './taint.ts';
import { scrub, textsOf } from './texts.ts';
import { pathsOfCopies } from './upgrade.ts';

/** For a pipeline that is about to move to `target`. What was sensitive stays so. */
export function adoptSensitive(draft: Draft, target: CompiledPlan): void {
  adoptMarks(draft, target.sensitive);
}

/** For what the parent, or the child of `task`, has come to call sensitive. */
export function hideForRelative(draft: Draft, { marks, texts }: Hide, task: Task | undefined): void {
  const { params, results } = draft.pipeline;
  if (texts) adoptMarks(draft, pathsOfCopies({ params, results }, new Set(texts)));
  else if (task) adoptMarks(draft, marksFromChild(draft, task, marks));
  else adoptMarks(draft, marks, true);
}

/** What becomes sensitive late takes with it all that the plan may have computed from it. */
function adoptMarks(draft: Draft, more: SensitivePaths | undefined, isFromParent = false): void {
  const { definition } = draft.plan;
  const known = draft.pipeline.secrets?.marks;
  const declared = mergePaths(known, more);
  if (declared === known) return;
  const marks = spreadPaths(definition, declared);
  updateSecrets(draft, { marks });
  if (draft.pipeline.output !== undefined)
    mark(draft, 'output', pathsOfTemplate(draft.state.output ?? definition.output, marks));
  findEarlierEchoes(draft);
  redactStoredMessages(draft);
  tellParentOfPaths(draft, isFromParent ? mergePaths(declared, { params: true }) : known);
  tellChildrenOfMarks(draft, known);
}

/** The places where the members of `data` that `suspects` names repeat a long sensitive text. */
function echoesAmong(
  { pipeline }: Draft,
  data: JsonObject,
  suspects: SensitivePaths | undefined,
): SensitivePaths | undefined {
  const { long } = textsOf(pipeline);
  const searched = Object.entries(data).filter(([name]) => sensitiveAt(suspects, name));
  return pathsOfMembers(searched.map(([name, value]) => [name, echoesBetween(value, scrub(value, long))]));
}

/** While a value was open, every task's message carried it. So any report may repeat it, and what came of one. */
function findEarlierEchoes(draft: Draft): void {
  const { params, results, output, secrets } = draft.pipeline;
  const { definition } = draft.plan;
  // A child will name the copies in its output, but only after the next step has been taken, or never if it is purged.
  const fromChildren = pathsOfMembers(childActionsOf(draft.plan).map((action) => [resultNameOf(action), true]));
  mark(draft, 'results', pathsOfEchoes(results, echoesAmong(draft, results, fromChildren)));

  const sources = mergePaths(secrets?.reported, fromChildren && { results: fromChildren });
  const suspects = spreadPaths({ items: definition.items }, sources);
  addOrigins(draft, 'params', { echoes: echoesAmong(draft, params, sensitiveAt(suspects, 'params')) });
  addOrigins(draft, 'results', { echoes: echoesAmong(draft, results, sensitiveAt(suspects, 'results')) });
  if (output !== undefined && pathsOfTemplate(draft.state.output ?? definition.output, suspects))
    addOrigins(draft, 'output', { echoes: sensitiveAt(echoesAmong(draft, { output }, true), 'output') });
  // These results are still to be gathered, or to count.
  for (const { id, result = null, echoes } of draft.tasksWhere((task) => task.result !== undefined && !task.child)) {
    const all = mergePaths(echoes, sensitiveAt(echoesAmong(draft, { result }, true), 'result'));
    if (all !== echoes) draft.updateTask(id, { echoes: all });
  }
}

/** Messages were built before a value became sensitive, and a retry would send them again. */
function redactStoredMessages(draft: Draft): void {
  const { secrets } = draft.pipeline;
  for (const { id, payload } of draft.tasksWhere((task) => task.payload !== null && !task.child)) {
    const message = parseJson(payload as string) as JsonObject & { params?: JsonObject; results?: JsonObject };
    const { params, results } = message;
    if (params && results) {
      // Its results may be older than the pipeline's, and have other echoes.
      const echoes = echoesAmong(
        draft,
        results,
        sensitiveAt(mergePaths(secrets?.reported, secrets?.echoes), 'results'),
      );
      message.params = hideMembers(params, pathsAt(secrets, 'params'));
      message.results = hideMembers(results, { marks: sensitiveAt(secrets?.marks, 'results'), echoes });
    } else if (echoesAmong(draft, message, { input: true })) message.sensitive = true;
    draft.updateTask(id, { payload: stringifyJson(message), reportedParts: reportedParts(draft) });
  }
}
