/** What an operator can do to a pipeline. Each act is journalled, with who and why. */
import { Refusal } from '../../common/errors.ts';
import type { Phase } from '../../common/statuses.ts';
import { quote } from '../../common/suggest.ts';
import type { Draft } from '../draft.ts';
import { cancel } from '../ending/begin.ts';
import { force } from './force.ts';
import { migrate, type StateMap } from './migrate.ts';
import { pause, resume } from './pause.ts';
import { retry } from './retry.ts';

export type Act = { reason?: string } & (
  | { op: 'cancel' }
  | { op: 'pause' }
  | { op: 'resume' }
  | { op: 'retry'; rerun?: boolean }
  | { op: 'force'; toState: string }
  | { op: 'migrate'; planId: string; stateMap?: StateMap }
);

/** What a bulk job chose the pipeline for, which may have changed by the time that its turn comes. */
export type Expected = { planId?: string; state?: string; phase?: Phase };
export type ActCommand = Act & { pipelineId: string; expected?: Expected };

export function act(draft: Draft, command: ActCommand): void {
  if (command.expected) assertExpected(draft, command.expected);
  switch (command.op) {
    case 'cancel':
      cancel(draft, command.reason);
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
      force(draft, command.toState, command.reason);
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

function assertExpected({ pipeline }: Draft, expected: Expected): void {
  const fields = ['planId', 'state', 'phase'] as const;
  if (fields.every((field) => expected[field] === undefined || expected[field] === pipeline[field])) return;
  const message = `The pipeline no longer matches the filter: it is ${pipeline.phase} in ${quote(pipeline.state)}.`;
  throw new Refusal('WRONG_PHASE', message, { phase: pipeline.phase });
}
