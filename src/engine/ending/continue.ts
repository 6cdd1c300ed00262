/** From failing to failed: wait for the children, undo one task at a time, then send the failure hooks. */
import { Refusal } from '../../common/model/errors.ts';
import { publicId } from '../../common/model/ids.ts';
import { compileAction, type QueueAction, resultNameOf } from '../../plan/compile.ts';
import type { Compensation } from '../../plan/schema.ts';
import { sensitiveAt } from '../../plan/sensitive-paths.ts';
import { notifyParent } from '../children.ts';
import type { Draft } from '../draft.ts';
import type { Child, Ending, Task } from '../model.ts';
import { failureOf, setPhase } from '../phase.ts';
import { resultsForUndo } from '../rounds.ts';
import { rememberSecretsIn, verbatim } from '../secrets/taint.ts';
import { blankTask, buildTask } from '../tasks/create.ts';
import { dispatch } from '../tasks/dispatch.ts';
import { mayHaveRun } from '../tasks/outcomes.ts';
import { release } from '../tasks/release.ts';
import { topOfStack, unstack } from './undo-stack.ts';

export function continueEnding(draft: Draft, ending: Ending): void {
  const busyPhase = ending.reached ? ending.phase : 'compensating';
  const undo = ending.undoTaskId === undefined ? undefined : draft.task(ending.undoTaskId);
  if (undo?.status === 'dead') {
    setPhase(draft, 'stuck', draft.read(undo.error));
    return;
  }
  if (ending.stopsBefore || ending.openChildren > 0 || (undo && undo.status !== 'done')) {
    setPhase(draft, busyPhase);
    return;
  }

  const undoTaskId = ending.skipsUndo ? undefined : draft.attempt(() => startNextUndo(draft));
  if (undoTaskId instanceof Refusal) {
    setPhase(draft, 'stuck', verbatim(draft, failureOf(undoTaskId)));
  } else if (undoTaskId !== undefined) {
    draft.update({ ending: { ...ending, undoTaskId, undidSomething: true } });
    setPhase(draft, busyPhase);
  } else {
    setPhase(draft, ending.phase);
    if (ending.reached) return;
    draft.update({ ending: { ...ending, reached: true } });
    sendHooks(draft);
    notifyParent(draft);
  }
}

function sendHooks(draft: Draft): void {
  for (const action of draft.plan.onFailure) {
    const refusal = draft.attempt(() => dispatch(draft, action, 'hook', { error: draft.pipeline.error }));
    if (!(refusal instanceof Refusal)) continue;
    // The pipeline ends all the same; the hook shows among the dead tasks.
    const { queueName = null, addressName = null } = action;
    const task = blankTask(draft, resultNameOf(action), 'hook');
    draft.putTask({ ...task, queueName, addressName, status: 'dead', error: verbatim(draft, failureOf(refusal)) });
  }
}

/** Starts the undo of the newest task that needs one, and returns its id. */
function startNextUndo(draft: Draft): string | undefined {
  const needless = topOfStack(draft, (task) => !task.child?.undoable && !(task.undo?.action && mayHaveRun(task)));
  draft.map(needless, (task) => void unstack(draft, task));
  if (draft.pipeline.undoTop === undefined) return undefined;
  const task = draft.task(draft.pipeline.undoTop);
  const action = task.undo?.action;
  // With both kinds of undo it stays on top: the action's own comes first, and then the child's.
  if (action && task.child?.undoable) draft.updateTask(task.id, { undo: { ...task.undo, action: undefined } });
  else unstack(draft, task);
  return action ? startUndoAction(draft, task, action) : startUndoOfChild(draft, task, task.child as Child);
}

function startUndoAction(draft: Draft, task: Task, action: Compensation): string {
  const { error } = draft.pipeline;
  const { input = null, item, itemMarks, itemEchoes } = task.undo ?? {};
  draft.readAhead([task.result, task.undo?.results, input, item]);
  const results = resultsForUndo(draft, task);
  const result = draft.read(task.result ?? null);
  // A late result, or that of an element which was never gathered, is not in `results`, where secrets are read from.
  rememberSecretsIn(draft, result, { marks: sensitiveAt(draft.pipeline.secrets?.marks, 'results', task.name) });
  const undone = { taskId: publicId('task', task.id), input: draft.read(input), result };
  // In a loop, `results` has moved on; the undo must see what its own task returned.
  const itemSensitivity = { marks: itemMarks, echoes: itemEchoes };
  const locals = task.element
    ? { error, results, item: draft.read(item), itemSensitivity, index: task.element.index }
    : { error, results: { ...results, [task.name]: result }, resultOf: task };
  const { id } = draft.putTask(buildTask(draft, compileAction(action) as QueueAction, 'undo', locals, undone));
  release(draft, id);
  return id;
}

function startUndoOfChild(draft: Draft, task: Task, { plan, pipelineId, retries }: Child): string {
  // The child runs again while it undoes its work, and so needs a concurrency permit again.
  const policy = task.policy?.concurrency && { concurrency: task.policy.concurrency };
  const { id } = draft.putTask({
    ...blankTask(draft, task.name, 'undo'),
    policy,
    child: { plan, pipelineId, retries },
  });
  release(draft, id);
  return id;
}
