/**
 * A value may become sensitive after it has been passed on unhidden: by a migration, or because a child's plan
 * lists it. The parent and the children that hold the value are then sent its path, and forward it in turn.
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
} from '../../plan/sensitive-paths.ts';
import type { Hide } from '../commands.ts';
import type { Draft } from '../draft.ts';
import type { HideInChildren } from '../effects.ts';
import { isChildTask, type Task } from '../model.ts';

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

  for (const task of draft.tasksWhere((task) => isChildTask(task) && (task.child.running || task.payload !== null))) {
    const marks = newMarksFor(outboxMessage, task);
    if (!marks) continue;
    // For a child that has yet to start, or that a retry starts anew.
    const before = task.childSecrets ?? { tracksOriginsSince: 0 };
    draft.updateTask(task.id, { childSecrets: { ...before, marks: mergePaths(task.childSecrets?.marks, marks) } });
    const childId = task.child?.pipelineId;
    if (childId) draft.post({ op: 'hide', pipelineId: childId, marks }, { afterId: childId });
  }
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
