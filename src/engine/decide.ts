import { Refusal } from '../common/model/errors.ts';
import { publicId } from '../common/model/ids.ts';
import type { Actor } from '../common/model/permissions.ts';
import { cancelForParent, handleChildEnded, retryForParent } from './children.ts';
import type { Command } from './commands.ts';
import type { Draft } from './draft.ts';
import { cancel, stopMoreTasks, undoForParent } from './ending/begin.ts';
import type { Task } from './model.ts';
import { asAct, force } from './operator/act.ts';
import { migrateToPlan } from './operator/migrate.ts';
import { pause, resume } from './operator/pause.ts';
import { retry, retryTask } from './operator/retry.ts';
import { handleWhileSetAside } from './operator/set-aside.ts';
import { hideForRelative } from './secrets/adopt.ts';
import { redactRefusal } from './secrets/taint.ts';
import { upgradeSecrets } from './secrets/upgrade.ts';
import { settle } from './settle.ts';
import { shift, shiftWithTask } from './shift.ts';
import { answer, completeUnlessRejected } from './tasks/answers.ts';
import { timeOut } from './tasks/outcomes.ts';
import { admit, release } from './tasks/release.ts';
import { claim, fail, heartbeat, kill, recordUnknownOutcome } from './tasks/reports.ts';
import { assertSignalsFit, receiveSignal } from './transitions/signals.ts';

/** A handler throws its refusal. It returns one instead if its changes are to be kept, as for a late report. */
type Handler<Handled> = (draft: Draft, command: Handled) => unknown;

const HANDLERS: { [Op in Command['op']]: Handler<Extract<Command, { op: Op }>> } = {
  shift: (draft, command) =>
    command.taskId === undefined
      ? shift(draft, command)
      : shiftWithTask(draft, namedTask(draft, command.taskId), command),
  signal: receiveSignal,

  complete: withTask(completeUnlessRejected),
  answer: withTask(answer),
  fail: withTask(fail),
  heartbeat: withTask(heartbeat),
  claim: withTask(claim),
  retryTask: withTask(retryTask),
  kill: withTask(kill),
  taskDue: withTask(handleDueTask),
  admit: withTask(admit),

  cancel: asAct(cancel),
  pause: asAct(pause),
  resume: asAct(resume),
  retry: asAct(retry),
  force: asAct(force),
  migrate: asAct(migrateToPlan),

  cancelChild: cancelForParent,
  retryChild: retryForParent,
  undoChild: undoForParent,
  childEnded: withTask(handleChildEnded),
  hide: (draft, command) =>
    hideForRelative(draft, command, command.taskId === undefined ? undefined : namedTask(draft, command.taskId)),

  // `settle` follows the handler, and does all else that a wake-up asks for.
  wake: stopMoreTasks,
};

/**
 * Applies one command to a draft, and returns the refusal if there is one. A refused command changes nothing,
 * except that a late or refused success is recorded on its task.
 */
export function decide(draft: Draft, command: Command, actor: Actor): Refusal | undefined {
  draft.beginCommand(actor);
  const refusal = draft.attempt(() => {
    try {
      upgradeSecrets(draft);
      const { setAside } = draft.pipeline;
      const handle = (given: Command) => (HANDLERS[given.op] as Handler<Command>)(draft, given);
      const outcome = setAside ? handleWhileSetAside(draft, command, setAside, handle) : handle(command);
      // A heartbeat or a claim changes nothing that the pipeline waits for, unless it returns a refusal.
      if ((command.op === 'heartbeat' || command.op === 'claim') && !outcome) return undefined;
      if (!(setAside && command.op === 'retry')) settle(draft);
      if (command.op === 'signal') assertSignalsFit(draft);
      return outcome instanceof Refusal ? outcome : undefined;
    } catch (error) {
      throw command.op === 'shift' && command.taskId !== undefined ? redactRefusal(draft, error) : error;
    }
  });
  if (refusal && (command.op === 'complete' || command.op === 'shift')) recordUnknownOutcome(draft, command);
  return refusal;
}

function withTask<Named extends { taskId: string }>(
  handle: (draft: Draft, task: Task, command: Named) => unknown,
): Handler<Named> {
  return (draft, command) => handle(draft, namedTask(draft, command.taskId), command);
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
