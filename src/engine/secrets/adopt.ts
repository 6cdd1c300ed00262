/** Values that become sensitive in the middle of a pipeline's life. */
import { type JsonObject, parseJson, stringifyJson } from '../../common/json.ts';
import { type CompiledPlan, resultNameOf } from '../../plan/compile.ts';
import { type Marks, marksAt, marksOfMembers, marksOfTemplate, mergeMarks, spreadMarks } from '../../plan/marks.ts';
import type { Hide } from '../commands.ts';
import type { Draft } from '../draft.ts';
import type { Task } from '../model.ts';
import { echoesBetween, hideMembers, marksOfEchoes, pathsAt } from './paths.ts';
import { childActionsOf, marksFromChild, tellChildrenOfMarks, tellParentOfMarks } from './relatives.ts';
import { reportedParts } from './reports.ts';
import { addOrigins, mark, updateSecrets } from './taint.ts';
import { scrub, textsOf } from './texts.ts';
import { marksOfCopies } from './upgrade.ts';

/** For a pipeline that is about to move to `target`. What was sensitive stays so. */
export function adoptSensitive(draft: Draft, target: CompiledPlan): void {
  adoptMarks(draft, target.sensitive);
}

/** For what the parent, or the child of `task`, has come to call sensitive. */
export function hideForRelative(draft: Draft, { marks, texts }: Hide, task: Task | undefined): void {
  const { params, results } = draft.pipeline;
  if (texts) adoptMarks(draft, marksOfCopies({ params, results }, new Set(texts)));
  else if (task) adoptMarks(draft, marksFromChild(draft, task, marks));
  else adoptMarks(draft, marks, true);
}

/** What becomes sensitive late takes with it all that the plan may have computed from it. */
function adoptMarks(draft: Draft, more: Marks | undefined, isFromParent = false): void {
  const { definition } = draft.plan;
  const known = draft.pipeline.secrets?.marks;
  const declared = mergeMarks(known, more);
  if (declared === known) return;
  const marks = spreadMarks(definition, declared);
  updateSecrets(draft, { marks });
  if (draft.pipeline.output !== undefined)
    mark(draft, 'output', marksOfTemplate(draft.state.output ?? definition.output, marks));
  findEarlierEchoes(draft);
  redactStoredMessages(draft);
  tellParentOfMarks(draft, isFromParent ? mergeMarks(declared, { params: true }) : known);
  tellChildrenOfMarks(draft, known);
}

/** The places where the members of `data` that `suspects` names repeat a long sensitive text. */
function echoesAmong({ pipeline }: Draft, data: JsonObject, suspects: Marks | undefined): Marks | undefined {
  const { long } = textsOf(pipeline);
  const searched = Object.entries(data).filter(([name]) => marksAt(suspects, name));
  return marksOfMembers(searched.map(([name, value]) => [name, echoesBetween(value, scrub(value, long))]));
}

/** While a value was open, every task's message carried it. So any report may repeat it, and what came of one. */
function findEarlierEchoes(draft: Draft): void {
  const { params, results, output, secrets } = draft.pipeline;
  const { definition } = draft.plan;
  // A child will name the copies in its output, but only after the next step has been taken, or never if it is purged.
  const fromChildren = marksOfMembers(childActionsOf(draft.plan).map((action) => [resultNameOf(action), true]));
  mark(draft, 'results', marksOfEchoes(results, echoesAmong(draft, results, fromChildren)));

  const sources = mergeMarks(secrets?.reported, fromChildren && { results: fromChildren });
  const suspects = spreadMarks({ items: definition.items }, sources);
  addOrigins(draft, 'params', { echoes: echoesAmong(draft, params, marksAt(suspects, 'params')) });
  addOrigins(draft, 'results', { echoes: echoesAmong(draft, results, marksAt(suspects, 'results')) });
  if (output !== undefined && marksOfTemplate(draft.state.output ?? definition.output, suspects))
    addOrigins(draft, 'output', { echoes: marksAt(echoesAmong(draft, { output }, true), 'output') });
  // These results are still to be gathered, or to count.
  for (const { id, result = null, echoes } of draft.tasksWhere((task) => task.result !== undefined && !task.child)) {
    const all = mergeMarks(echoes, marksAt(echoesAmong(draft, { result }, true), 'result'));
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
      const echoes = echoesAmong(draft, results, marksAt(mergeMarks(secrets?.reported, secrets?.echoes), 'results'));
      message.params = hideMembers(params, pathsAt(secrets, 'params'));
      message.results = hideMembers(results, { marks: marksAt(secrets?.marks, 'results'), echoes });
    } else if (echoesAmong(draft, message, { input: true })) message.sensitive = true;
    draft.updateTask(id, { payload: stringifyJson(message), reportedParts: reportedParts(draft) });
  }
}
