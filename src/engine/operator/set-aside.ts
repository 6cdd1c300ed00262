/**
 * A pipeline whose work kept killing replicas is set aside. It shows as stuck, and keeps the reports and signals that
 * come, but makes no automatic move until an operator acts on it.
 */

import type { Command } from '../commands.ts';
import type { Draft } from '../draft.ts';
import type { StoredFailure } from '../model.ts';
import { type ActCommand, assertAsExpected } from './act.ts';

const ACTS = new Set<string>(['cancel', 'pause', 'resume', 'retry', 'force', 'migrate'] satisfies ActCommand['op'][]);

export const isAct = (command: { op: string }): command is ActCommand => ACTS.has(command.op);

export function setAside(draft: Draft, cause: StoredFailure): void {
  draft.update({ phase: 'stuck', setAside: { phase: draft.pipeline.phase, cause } });
}

/** Runs `handle` with the pipeline in its own phase. An act, or a parent's cancel, takes it up again. */
export function handleWhileSetAside(
  draft: Draft,
  command: Command,
  { phase, cause }: NonNullable<Draft['pipeline']['setAside']>,
  handle: (command: Command) => unknown,
): unknown {
  if (!isAct(command) && command.op !== 'cancelChild') {
    draft.update({ phase });
    const outcome = handle(command);
    setAside(draft, cause);
    return outcome;
  }
  if (isAct(command)) assertAsExpected(draft, command);
  draft.update({ phase, setAside: undefined });
  // A retry leaves the moves to this wake-up, which can be set aside again. A request that kills is just repeated.
  draft.post({ op: 'wake', pipelineId: draft.pipeline.id });
  if (command.op === 'retry') return draft.journal('retry', { reason: command.reason ?? null, error: cause });
  return handle(isAct(command) ? { ...command, expected: undefined } : command);
}
