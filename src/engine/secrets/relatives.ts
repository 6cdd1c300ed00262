/**
 * A value may become sensitive after it has been passed on in the open: by a migration, or because a child's plan
 * lists it. The parent and the children that hold it are then told its path, and pass that on in their turn.
 */
import { actionsOf, resultNameOf } from '../../plan/compile.ts';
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
import type { Draft } from '../draft.ts';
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
  const newsByName = new Map<string, Marks | undefined>();
  const newsFor = (name: string) => {
    const actions = childActionsNamed(draft, name);
    const given = (scope: Marks | undefined) => mergeAll(actions.map((action) => marksOfChild(action, name, scope)));
    return marksBeyond(given(known), given(draft.pipeline.secrets?.marks));
  };
  for (const { id, name, child, childSecrets } of draft.tasksWhere((task) => task.child !== undefined)) {
    if (!newsByName.has(name)) newsByName.set(name, newsFor(name));
    const marks = newsByName.get(name);
    if (!marks) continue;
    // For a child that has yet to start, or that a retry starts anew.
    const before = childSecrets ?? { tracksOriginsSince: 0 };
    draft.updateTask(id, { childSecrets: { ...before, marks: mergeMarks(childSecrets?.marks, marks) } });
    if (child?.pipelineId)
      draft.post({ op: 'hide', pipelineId: child.pipelineId, marks }, { afterId: child.pipelineId });
  }
}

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
  const actions = childActionsNamed(draft, task.name).filter(
    ({ plan }) => typeof plan !== 'string' || plan.includes('${') || plan === task.child?.plan.name,
  );
  const output = marksAt(marks, 'output');
  return mergeAll([
    ...actions.map((action) => marksGivenToChild(definition, action, marksAt(marks, 'params'))),
    output && { results: { [task.name]: output } },
  ]);
}

/** A task does not keep its action. These are the ones that it can have come from. */
function childActionsNamed({ plan }: Draft, name: string): Action[] {
  const all = actionsOf(plan.definition).filter((action) => action.plan ?? action.planDefinition);
  const named = all.filter((action) => resultNameOf(action) === name);
  return named.length > 0 ? named : all.filter((action) => resultNameOf(action).includes('${'));
}
