import { weigh } from '../../common/json/weight.ts';
import { Refusal } from '../../common/model/errors.ts';
import { Unread } from '../../engine/unread.ts';
import { weightOf } from '../../engine/weight.ts';
import type { Batch } from '../../rules/batch.ts';
import { taskIdOf } from '../../rules/commands.ts';
import type { Snapshot } from '../../store/pipelines/load.ts';
import type { Gathered, Item } from './gather.ts';

const PIPELINE_FIELDS_BYTES = 400;

const sizeOf = (value: unknown) => (value instanceof Unread ? value.bytes : weigh(value));

/**
 * Asks a command's caller for the memory that its answer will take. This is the last moment at which the command can
 * be refused without having done anything, and the first at which its pipeline's size is known.
 */
export function reserveAnswer(item: Item, batch: Batch<Snapshot>, { snapshots }: Gathered): Refusal | undefined {
  const { command, origin } = item.submission;
  const snapshot = snapshots.get(item.pipelineId ?? '');
  if (!origin.reserveAnswer || snapshot === 'deferred') return undefined;
  const task = snapshot?.tasks.get(taskIdOf(command) ?? '');
  const pipeline = batch.decisionOf(item)?.draft.pipeline ?? snapshot?.pipeline;

  switch (command.op) {
    case 'signalByKey':
      return origin.reserveAnswer(0);
    case 'complete':
    case 'fail':
    case 'heartbeat':
    case 'retryTask':
      // Only a task that has been reported before has an outcome that the command itself did not bring.
      return origin.reserveAnswer(task?.result || task?.error ? sizeOf(task.result) + sizeOf(task.error) : 0);
    case 'claim':
      return origin.reserveAnswer(Math.max(sizeOf(task?.payload), pipeline?.dataBytes ?? 0));
    default: {
      const planId = pipeline?.planId ?? (item.planToStart instanceof Refusal ? undefined : item.planToStart?.id);
      return origin.reserveAnswer(PIPELINE_FIELDS_BYTES + (pipeline ? weightOf(pipeline) : 0), planId);
    }
  }
}
