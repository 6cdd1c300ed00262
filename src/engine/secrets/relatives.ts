/**
 * A value may become sensitive after it has been passed on in the open: by a migration, or because a child's plan
 * lists it. The parent and the children that hold it are then told its path, and pass that on in their turn.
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
import type { Task } from '../model.ts';

/** `known` are the marks that the parent need not hear of. */
export function tellParentOfPaths(draft: Draft, known: SensitivePaths | undefined): void {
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
export function tellChildrenOfMarks(draft: Draft, known: SensitivePaths | undefined): void {
  const { id: pipelineId, secrets } = draft.pipeline;
  const news = childActionsOf(draft.plan).map((action) => {
    const name = resultNameOf(action);
    return { name, marks: pathsBeyond(pathsOfChild(action, name, known), pathsOfChild(action, name, secrets?.marks)) };
  });
  if (!news.some(({ marks }) => marks)) return;
  const outboxMessage: HideInChildren = { op: 'hideInChildren', pipelineId, news };
  draft.post(outboxMessage);

  for (const task of draft.tasksWhere((task) => task.child?.running || (task.child && task.payload !== null))) {
    const marks = newsFor(outboxMessage, task);
    if (!marks) continue;
    // For a child that has yet to start, or that a retry starts anew.
    const before = task.childSecrets ?? { tracksOriginsSince: 0 };
    draft.updateTask(task.id, { childSecrets: { ...before, marks: mergePaths(task.childSecrets?.marks, marks) } });
    const childId = task.child?.pipelineId;
    if (childId) draft.post({ op: 'hide', pipelineId: childId, marks }, { afterId: childId });
  }
}

/** Delivers the outbox message to some of its pipeline's tasks. It is for those that a decision no longer sees. */
export function hidesForEndedChildren(outboxMessage: HideInChildren, tasks: Task[]): Hide[] {
  return tasks.flatMap((task) => {
    const pipelineId = task.child?.pipelineId;
    const marks = pipelineId && !task.child?.running ? newsFor(outboxMessage, task) : undefined;
    return pipelineId && marks ? [{ op: 'hide', pipelineId, marks }] : [];
  });
}

const newsFor = ({ news }: HideInChildren, task: Task) =>
  mergeAll(sourcesOf(task, news, ({ name }) => name).map(({ marks }) => marks));

/** The child's output is the parent's result, so what hides the one hides the other. */
export function pathsOfChild(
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

/** A task does not keep its action. By their names, these are the ones that it can have come from. */
function sourcesOf<Source>(task: Task, all: Source[], nameOf: (source: Source) => string): Source[] {
  const named = all.filter((source) => nameOf(source) === task.name);
  return named.length > 0 ? named : all.filter((source) => nameOf(source).includes('${'));
}
