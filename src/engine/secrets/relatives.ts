/**
 * A value may become sensitive after it has been passed on in the open: by a migration, or because a child's plan
 * lists it. The parent and the children that hold it are then told its path, and pass that on in their turn.
 */
import { type CompiledPlan, resultNameOf } from '../../plan/compile.ts';
import {
  type Marks,
  marksAt,
  marksBeyond,
  marksGivenToChild,
  marksOfChildParams,
  marksOfMembers,
  marksOfTemplate,
  mergeAll,
  mergeMarks,
} from '../../plan/marks.ts';
import type { Action } from '../../plan/schema.ts';
import type { Hide } from '../commands.ts';
import type { Draft } from '../draft.ts';
import type { HideInChildren } from '../effects.ts';
import type { Task } from '../model.ts';

/** `known` are the marks that the parent need not hear of. */
export function tellParentOfMarks(draft: Draft, known: Marks | undefined): void {
  const { parent, params, secrets } = draft.pipeline;
  if (!parent || !secrets) return;
  const news = marksBeyond(known, secrets.marks);
  const marks = marksOfMembers([
    ['params', marksOfMembers(Object.keys(params).map((key) => [key, marksAt(news, 'params', key)]))],
    ['output', marksAt(news, 'output')],
  ]);
  if (marks) draft.post({ op: 'hide', pipelineId: parent.pipelineId, taskId: parent.taskId, marks });
}

/** `known` are the pipeline's marks from before it gained its new ones. */
export function tellChildrenOfMarks(draft: Draft, known: Marks | undefined): void {
  const { id: pipelineId, secrets } = draft.pipeline;
  const news = childActionsOf(draft.plan).map((action) => {
    const name = resultNameOf(action);
    return { name, marks: marksBeyond(marksOfChild(action, name, known), marksOfChild(action, name, secrets?.marks)) };
  });
  if (!news.some(({ marks }) => marks)) return;
  const outboxMessage: HideInChildren = { op: 'hideInChildren', pipelineId, news };
  draft.post(outboxMessage);

  for (const task of draft.tasksWhere((task) => task.child?.running || (task.child && task.payload !== null))) {
    const marks = newsFor(outboxMessage, task);
    if (!marks) continue;
    // For a child that has yet to start, or that a retry starts anew.
    const before = task.childSecrets ?? { tracksOriginsSince: 0 };
    draft.updateTask(task.id, { childSecrets: { ...before, marks: mergeMarks(task.childSecrets?.marks, marks) } });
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
export function marksOfChild(action: Action, resultName: string, marks: Marks | undefined): Marks | undefined {
  const scope = mergeMarks(marks, marksOfMembers([['item', marksOfTemplate(action.forEach, marks)]]));
  return marksOfMembers([
    ['params', marksOfChildParams(action, scope)],
    ['output', marksAt(scope, 'results', resultName)],
  ]);
}

/** What the marks of a child's params and output mean for its parent. */
export function marksFromChild(draft: Draft, task: Task, marks: Marks | undefined): Marks | undefined {
  const { definition } = draft.plan;
  const actions = sourcesOf(task, childActionsOf(draft.plan), resultNameOf).filter(
    ({ plan }) => typeof plan !== 'string' || plan.includes('${') || plan === task.child?.plan.name,
  );
  const output = marksAt(marks, 'output');
  return mergeAll([
    ...actions.map((action) => marksGivenToChild(definition, action, marksAt(marks, 'params'))),
    output && { results: { [task.name]: output } },
  ]);
}

export const childActionsOf = ({ actions }: CompiledPlan) => actions.filter(({ kind }) => kind === 'child');

/** A task does not keep its action. By their names, these are the ones that it can have come from. */
function sourcesOf<Source>(task: Task, all: Source[], nameOf: (source: Source) => string): Source[] {
  const named = all.filter((source) => nameOf(source) === task.name);
  return named.length > 0 ? named : all.filter((source) => nameOf(source).includes('${'));
}
