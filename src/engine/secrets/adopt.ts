/**
 * A value may become sensitive after it has been passed on unhidden: by a migration, or because a child's plan lists
 * it. The parent and the children that hold the value are then sent its path, and forward it in turn.
 */

import { type CompiledPlan, resultNameOf } from '../../plan/compile.ts';
import type { Action } from '../../plan/schema.ts';
import {
  mergeAll,
  mergePaths,
  pathsBeyond,
  pathsGivenToChild,
  pathsOfChildParams,
  pathsOfMembers,
  pathsOfTemplate,
  type SensitivePaths,
  sensitiveAt,
  spreadPaths,
} from '../../plan/sensitive-paths.ts';
import type { Hide } from '../commands.ts';
import type { Draft } from '../draft.ts';
import type { HideInChildren } from '../effects.ts';
import type { TaskMessage } from '../message.ts';
import { isChildTask, isQueueTask, type Task } from '../model.ts';
import { Unread } from '../unread.ts';
import { echoesAmong, redactAgain } from './messages.ts';
import { marksCovering } from './paths.ts';
import { addSensitivity, echoesOnTasks, reportedParts, updateSecrets } from './taint.ts';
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

/**
 * Until now every message carried the value unhidden. So any report may repeat it, as may what was computed from one.
 */
function findEarlierEchoes(draft: Draft): void {
  const { params, results, output, secrets } = draft.pipeline;
  const { definition } = draft.plan;
  // A child will send the paths of the copies in its output, but too late for the next step, or never if it was purged.
  const fromChildren = pathsOfMembers(childActionsOf(draft.plan).map((action) => [resultNameOf(action), true]));
  addSensitivity(draft, 'results', {
    marks: marksCovering(results, echoesAmong(draft.secretSearch, results, fromChildren)),
  });

  const sources = mergePaths(secrets?.reported, fromChildren && { results: fromChildren });
  const searched = spreadPaths({ items: definition.items }, sources);
  addSensitivity(draft, 'params', { echoes: echoesAmong(draft.secretSearch, params, sensitiveAt(searched, 'params')) });
  addSensitivity(draft, 'results', {
    echoes: echoesAmong(draft.secretSearch, results, sensitiveAt(searched, 'results')),
  });
  const { echoesIn } = draft.secretSearch;
  if (output !== undefined && pathsOfTemplate(draft.state.output ?? definition.output, searched))
    addSensitivity(draft, 'output', { echoes: echoesIn(output) });
  // A result that is stored on its task may yet be copied to `results`, as a fan-out's are at the join.
  draft.map(echoesOnTasks(draft, 'echoesIn'), ([task, found]) => {
    const echoes = isChildTask(task) ? task.echoes : mergePaths(task.echoes, found);
    if (echoes !== task.echoes) draft.updateTask(task.id, { echoes });
  });
}

/** Unread messages may not fit in memory together, so they are redacted later, as each is read. */
function redactStoredMessages(draft: Draft): void {
  const withMessages = draft.searchTasks('with a message', (task) => isQueueTask(task) && task.payload !== null);
  draft.map(withMessages, ({ id, payload, attempt }) => {
    const redacted =
      payload instanceof Unread
        ? { mustRedactAgain: true as const }
        : { payload: redactAgain(payload as TaskMessage, draft.pipeline, draft.world.secretSearchOf) };
    const mayRepeatSecrets = attempt > 0 || undefined;
    draft.updateTask(id, {
      ...redacted,
      mayRepeatSecrets,
      mayBeSensitive: undefined,
      shownRoutingKey: undefined,
      reportedParts: reportedParts(draft),
    });
  });
}

/** Sends the parent the pipeline's `marks`, except those in `known`. */
export function sendMarksToParent(draft: Draft, known: SensitivePaths | undefined): void {
  const { parent, params, secrets } = draft.pipeline;
  if (!parent || !secrets) return;
  const news = pathsBeyond(known, secrets.marks);
  const marks = pathsOfMembers([
    ['params', pathsOfMembers(Object.keys(params).map((key) => [key, sensitiveAt(news, 'params', key)]))],
    ['output', sensitiveAt(news, 'output')],
  ]);
  if (marks) draft.post({ op: 'hide', pipelineId: parent.pipelineId, taskId: parent.taskId, marks });
}

/** `known` are the pipeline's marks from before it gained its new ones. */
export function sendMarksToChildren(draft: Draft, known: SensitivePaths | undefined): void {
  const { id: pipelineId, secrets } = draft.pipeline;
  const news = childActionsOf(draft.plan).map((action) => {
    const name = resultNameOf(action);
    return { name, marks: pathsBeyond(marksOfChild(action, name, known), marksOfChild(action, name, secrets?.marks)) };
  });
  if (!news.some(({ marks }) => marks)) return;
  const outboxMessage: HideInChildren = { op: 'hideInChildren', pipelineId, news };
  draft.post(outboxMessage);

  const children = draft.searchTasks(
    'children to tell',
    (task) => isChildTask(task) && (task.child.running || task.payload !== null),
  );
  draft.map(children, (task) => {
    const marks = newMarksFor(outboxMessage, task);
    if (!marks) return;
    // For a child that has yet to start, or that a retry starts anew.
    const before = task.childSecrets ?? { tracksOriginsSince: 0 };
    draft.updateTask(task.id, { childSecrets: { ...before, marks: mergePaths(task.childSecrets?.marks, marks) } });
    const childId = task.child?.pipelineId;
    if (childId) draft.post({ op: 'hide', pipelineId: childId, marks }, { afterId: childId });
  });
}

/** The commands for the ended children among `tasks`. A draft no longer holds their tasks, so the caller loads them. */
export function hidesForEndedChildren(outboxMessage: HideInChildren, tasks: Task[]): Hide[] {
  return tasks.flatMap((task) => {
    const pipelineId = task.child?.pipelineId;
    const marks = pipelineId && !task.child?.running ? newMarksFor(outboxMessage, task) : undefined;
    return pipelineId && marks ? [{ op: 'hide', pipelineId, marks }] : [];
  });
}

const newMarksFor = ({ news }: HideInChildren, task: Task) =>
  mergeAll(sourcesOf(task, news, ({ name }) => name).map(({ marks }) => marks));

/** What the parent's `marks` mean for a child. Its output becomes the parent's result, so both are hidden alike. */
export function marksOfChild(
  action: Action,
  resultName: string,
  marks: SensitivePaths | undefined,
): SensitivePaths | undefined {
  const scope = mergePaths(marks, pathsOfMembers([['item', pathsOfTemplate(action.forEach, marks)]]));
  return pathsOfMembers([
    ['params', pathsOfChildParams(action, scope)],
    ['output', sensitiveAt(scope, 'results', resultName)],
  ]);
}

/** What the marks of a child's params and output mean for its parent. */
export function marksFromChild(
  draft: Draft,
  task: Task,
  marks: SensitivePaths | undefined,
): SensitivePaths | undefined {
  const { definition } = draft.plan;
  const actions = sourcesOf(task, childActionsOf(draft.plan), resultNameOf).filter(
    ({ plan }) => typeof plan !== 'string' || plan.includes('${') || plan === task.child?.plan.name,
  );
  const output = sensitiveAt(marks, 'output');
  return mergeAll([
    ...actions.map((action) => pathsGivenToChild(definition, action, sensitiveAt(marks, 'params'))),
    output && { results: { [task.name]: output } },
  ]);
}

export const childActionsOf = ({ actions }: CompiledPlan) => actions.filter(({ kind }) => kind === 'child');

/** A task does not store which action made it. These are the candidates, going by their names. */
function sourcesOf<Source>(task: Task, all: Source[], nameOf: (source: Source) => string): Source[] {
  const named = all.filter((source) => nameOf(source) === task.name);
  return named.length > 0 ? named : all.filter((source) => nameOf(source).includes('${'));
}
