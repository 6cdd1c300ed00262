/** Submits the commands of triggers. */

import type { Context } from '../../background/loop.ts';
import { Refusal } from '../../common/model/errors.ts';
import { publicId } from '../../common/model/ids.ts';
import type { Pipeline } from '../../engine/model.ts';
import type { CommandSink, Submission } from '../../rules/commands.ts';
import { type Firing, failureToKeep, type Incoming } from '../../rules/triggers.ts';

export type TriggerContext = Context & { queue: CommandSink };

/** Gives a start's pipeline, unless it has been purged since it was started, or no version of the plan is live. */
export async function submitTriggered(
  { queue, logger }: TriggerContext,
  { command, origin }: Submission,
): Promise<Pipeline | undefined> {
  try {
    const { pipeline } = await queue.submit(command, origin);
    if (pipeline?.ending?.neverStarted) {
      const { planName, id, error } = pipeline;
      const ids = { planName, actor: origin.actor.name, pipelineId: publicId('pipeline', id) };
      logger.warn('A plan refused what triggered it', { ...ids, code: error?.code });
    }
    return pipeline;
  } catch (error) {
    const code = error instanceof Refusal ? error.code : undefined;
    const isByName = command.op === 'init' && 'name' in command.plan;
    if (code === 'NOT_FOUND' || (code === 'PLAN_DEPRECATED' && isByName)) return undefined;
    throw error;
  }
}

/** The command is queued before this returns, so firings take effect in the order of the calls. */
export async function fire(context: TriggerContext, firing: Firing, message: Incoming): Promise<void> {
  try {
    if (firing.submission instanceof Refusal) throw firing.submission;
    await submitTriggered(context, firing.submission);
  } catch (error) {
    const failure = failureToKeep(firing, message, error);
    if (!failure) throw error;
    await submitTriggered(context, failure);
  }
}
