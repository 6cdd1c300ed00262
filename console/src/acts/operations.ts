/** What an operator can do to a pipeline, alone or in bulk. */
import { ArrowUpFromDot, Ban, type LucideIcon, Pause, Play, RotateCw, SkipForward, Trash2 } from 'lucide-react';
import type { BodyOf } from 'shiftline/client';
import { choiceOf, jsonOf, textOf } from '@/forms/read.ts';

export type Operation = BodyOf<'startJob'>['op'];

export const OPERATIONS: Record<Operation, { icon: LucideIcon; effect: string; isDangerous?: boolean }> = {
  retry: {
    icon: RotateCw,
    effect: 'Dead tasks get a fresh allowance of attempts, and the work goes on from where it stopped.',
  },
  resume: { icon: Play, effect: 'The reports that were kept are applied in order, and then the overdue timers.' },
  pause: {
    icon: Pause,
    effect: 'Reports are kept for later. No task goes out and no timer fires until it is resumed.',
  },
  migrate: {
    icon: ArrowUpFromDot,
    effect: 'The work goes on under another version of the plan, with its open tasks and timers.',
  },
  force: {
    icon: SkipForward,
    effect: 'Moves to any state, whatever the plan allows. No actions run on the way.',
    isDangerous: true,
  },
  cancel: {
    icon: Ban,
    effect: 'Open tasks are abandoned and children are cancelled. By default, finished work is undone. This is final.',
    isDangerous: true,
  },
  purge: { icon: Trash2, effect: 'Deletes the data, tasks and history for good.', isDangerous: true },
};

export const OPERATION_NAMES = Object.keys(OPERATIONS) as Operation[];

/** The choices that change what an operation does, by the name of their checkbox. */
export const CHOICES = {
  rerun: 'Also run again a claimed task, which may have run already',
  noUndo: 'Do not undo finished work, and stop an undo that is under way',
  skip: "Skip the state's own steps, and go on as if they were done",
};

/** The body that `OperationFields` were filled in for. It has only the fields of their operation. */
export function readOperation(form: FormData) {
  return {
    reason: textOf(form, 'reason') as string,
    rerun: form.has('rerun') || undefined,
    undo: form.has('noUndo') ? false : undefined,
    skip: form.has('skip') || undefined,
    toState: choiceOf(form, 'toState') as string,
    planId: textOf(form, 'planId') as string,
    stateMap: jsonOf(form, 'stateMap', 'The state map') as Record<string, string> | undefined,
  };
}
