/** What an operator can do to a pipeline. Each act is journalled, with who and why. */
import { Refusal } from '../../common/errors.ts';
import { hasForm } from '../../plan/compile.ts';
import type { Draft } from '../draft.ts';
import { cancel } from '../ending/begin.ts';
import { type Expected, refusalIfChanged } from './expected.ts';
import { force } from './force.ts';
import { migrate, type StateMap } from './migrate.ts';
import { pause, resume } from './pause.ts';
import { retry } from './retry.ts';

export type Act = { reason?: string } & (
  | { op: 'cancel'; undo?: boolean }
  | { op: 'pause' }
  | { op: 'resume' }
  | { op: 'retry'; rerun?: boolean }
  | { op: 'force'; toState: string; skip?: boolean }
  | { op: 'migrate'; planId: string; stateMap?: StateMap }
);

export type ActCommand = Act & { pipelineId: string; expected?: Expected };

export function act(draft: Draft, command: ActCommand): void {
  const changed = refusalIfChanged(draft.pipeline, command.expected ?? {}, hasForm(draft.state));
  if (changed) throw changed;
  switch (command.op) {
    case 'cancel':
      cancel(draft, command);
      break;
    case 'pause':
      pause(draft, command.reason);
      break;
    case 'resume':
      resume(draft, command.reason);
      break;
    case 'retry':
      retry(draft, command);
      break;
    case 'force':
      force(draft, command);
      break;
    case 'migrate': {
      const target = draft.world.plan?.(command.planId);
      if (!target) throw new Refusal('NOT_FOUND', 'There is no such plan to migrate to.');
      migrate(draft, target, command);
      break;
    }
    default:
      command satisfies never;
  }
}
