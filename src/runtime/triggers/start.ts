import type { Context } from '../../background/loop.ts';
import { Refusal } from '../../common/model/errors.ts';
import { publicId } from '../../common/model/ids.ts';
import type { Pipeline } from '../../engine/model.ts';
import type { CommandSink } from '../../rules/commands.ts';
import { type Firing, initFor } from '../../rules/triggers.ts';

export type TriggerContext = Context & { queue: CommandSink };

/** Gives the pipeline, unless it has been purged since it was started, or the plan has just been deprecated. */
export async function startTriggered(
  { queue, logger }: TriggerContext,
  planName: string,
  firing: Firing,
): Promise<Pipeline | undefined> {
  const { command, origin } = initFor(planName, firing);
  try {
    const { pipeline } = await queue.submit(command, origin);
    if (pipeline?.ending?.neverStarted) {
      const ids = { planName, kind: firing.kind, pipelineId: publicId('pipeline', pipeline.id) };
      logger.warn('A plan refused what triggered it', { ...ids, code: pipeline.error?.code });
    }
    return pipeline;
  } catch (error) {
    const code = error instanceof Refusal ? error.code : undefined;
    if (code === 'NOT_FOUND' || (code === 'PLAN_DEPRECATED' && command.keepsRefusal)) return undefined;
    throw error;
  }
}
