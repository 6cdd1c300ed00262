/** From failing to failed: wait for the children, undo one task at a time, then send the failure hooks. */
import { Refusal } from '../../common/errors.ts';
import { resultNameOf } from '../../plan/compile.ts';
import { tellParent } from '../children.ts';
import type { Draft } from '../draft.ts';
import type { Ending } from '../model.ts';
import { failureOf, setPhase } from '../phase.ts';
import { verbatim } from '../secrets/reports.ts';
import { blankTask } from '../tasks/create.ts';
import { dispatch } from '../tasks/dispatch.ts';
import { startNextUndo } from './compensate.ts';

export function continueEnding(draft: Draft, ending: Ending): void {
  const busyPhase = ending.reached ? ending.phase : 'compensating';
  const undo = ending.undoTaskId === undefined ? undefined : draft.task(ending.undoTaskId);
  if (undo?.status === 'dead') {
    setPhase(draft, 'stuck', undo.error);
    return;
  }
  if (ending.openChildren > 0 || (undo && undo.status !== 'done')) {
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
    tellParent(draft);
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
