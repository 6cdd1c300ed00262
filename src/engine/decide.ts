import { Refusal } from '../common/errors.ts';
import { publicId } from '../common/ids.ts';
import type { Actor } from '../common/permissions.ts';
import { cancelForParent, handleChildEnded, retryForParent } from './children.ts';
import type { Command } from './commands.ts';
import type { Draft } from './draft.ts';
import { undoForParent } from './ending/begin.ts';
import type { Task } from './model.ts';
import { act } from './operator/act.ts';
import { hideForRelative } from './secrets/adopt.ts';
import { redactRefusal } from './secrets/reports.ts';
import { upgradeSecrets } from './secrets/upgrade.ts';
import { settle } from './settle.ts';
import { shift, shiftWithTask } from './shift.ts';
import { timeOut } from './tasks/outcomes.ts';
import { admit, release } from './tasks/release.ts';
import { claim, complete, fail, heartbeat, kill, recordUnknownOutcome } from './tasks/reports.ts';
import { revive } from './tasks/revive.ts';
import { assertSignalsFit, receiveSignal } from './transitions/signals.ts';

/**
 * Applies one command to a draft, and returns the refusal if there is one. A refused command changes nothing,
 * except that a late or refused success is noted on its task.
 */
export function decide(draft: Draft, command: Command, actor: Actor): Refusal | undefined {
  draft.beginCommand(actor);
  const refusal = draft.attempt(() => {
    try {
      upgradeSecrets(draft);
      const lateness = apply(draft, command);
      // A heartbeat or a claim changes nothing that the pipeline waits for.
      if (command.op === 'heartbeat' || command.op === 'claim') return undefined;
      settle(draft);
      if (command.op === 'signal') assertSignalsFit(draft);
      return lateness;
    } catch (error) {
      throw command.op === 'shift' && command.taskId !== undefined ? redactRefusal(draft, error) : error;
    }
  });
  if (refusal && (command.op === 'complete' || command.op === 'shift')) recordUnknownOutcome(draft, command);
  return refusal;
}

function apply(draft: Draft, command: Command): Refusal | undefined {
  switch (command.op) {
    case 'shift':
      if (command.taskId !== undefined) return shiftWithTask(draft, namedTask(draft, command.taskId), command);
      shift(draft, command);
      break;
    case 'complete':
      return complete(draft, namedTask(draft, command.taskId), command);
    case 'fail':
      return fail(draft, namedTask(draft, command.taskId), command);
    case 'heartbeat':
      heartbeat(draft, namedTask(draft, command.taskId), command);
      break;
    case 'claim':
      claim(draft, namedTask(draft, command.taskId), command);
      break;
    case 'retryTask':
      revive(draft, namedTask(draft, command.taskId), command);
      break;
    case 'kill':
      kill(draft, namedTask(draft, command.taskId), command);
      break;
    case 'taskDue':
      handleDueTask(draft, namedTask(draft, command.taskId));
      break;
    case 'admit':
      admit(draft, namedTask(draft, command.taskId), command.permitId);
      break;
    case 'signal':
      receiveSignal(draft, command);
      break;
    case 'cancelChild':
      cancelForParent(draft, command);
      break;
    case 'retryChild':
      retryForParent(draft, command);
      break;
    case 'undoChild':
      undoForParent(draft, command.taskId);
      break;
    case 'childEnded':
      handleChildEnded(draft, namedTask(draft, command.taskId), command);
      break;
    case 'hide':
      hideForRelative(draft, command, command.taskId === undefined ? undefined : namedTask(draft, command.taskId));
      break;
    case 'wake':
      break;
    default:
      act(draft, command);
  }
  return undefined;
}

function namedTask(draft: Draft, id: string): Task {
  const task = draft.findTask(id);
  if (task) return task;
  const pipelineId = publicId('pipeline', draft.pipeline.id);
  throw new Refusal('NOT_FOUND', `Pipeline ${pipelineId} has no task ${publicId('task', id)}.`);
}

function handleDueTask(draft: Draft, task: Task): void {
  if (task.dueAt === undefined || task.dueAt > draft.now) return;
  if (task.status !== 'open') release(draft, task.id);
  else if (draft.pipeline.pausedAt === undefined) timeOut(draft, task);
  else draft.updateTask(task.id, { dueAt: undefined });
}
