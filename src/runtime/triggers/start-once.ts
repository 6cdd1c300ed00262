import type { Logger } from 'winston';
import { Refusal } from '../../common/errors.ts';
import { publicId } from '../../common/ids.ts';
import type { JsonObject } from '../../common/json.ts';
import type { TraceContext } from '../../common/trace-context.ts';
import type { Pipeline } from '../../engine/model.ts';
import { type TriggerKind, triggerActor } from '../../engine/start-triggered.ts';
import type { Database } from '../../store/database/index.ts';
import type { CommandQueue } from '../commands/queue.ts';

export interface TriggerParts {
  database: Database;
  queue: CommandQueue;
  logger: Logger;
}

interface Firing {
  kind: TriggerKind;
  planName: string;
  params: JsonObject | undefined;
  /** Names the tick, the event or the message. Without it, every call starts a pipeline. */
  once: string | undefined;
  trace?: TraceContext | undefined;
}

/** Gives the pipeline, unless it has been purged since it was started, or the plan has just been deprecated. */
export async function startOnce({ queue, logger }: TriggerParts, firing: Firing): Promise<Pipeline | undefined> {
  const { kind, planName, params, once, trace } = firing;
  // A refused message is parked, where its sender can find it.
  const keepsRefusal = kind !== 'queue';
  try {
    const init = { op: 'init', plan: { name: planName }, params, keepsRefusal } as const;
    const { pipeline } = await queue.submit(init, { actor: triggerActor(kind), once, trace });
    if (pipeline?.ending?.neverStarted) {
      const pipelineId = publicId('pipeline', pipeline.id);
      logger.warn('A plan refused what triggered it', { planName, kind, pipelineId, code: pipeline.error?.code });
    }
    return pipeline;
  } catch (error) {
    const code = error instanceof Refusal ? error.code : undefined;
    if (code === 'NOT_FOUND' || (code === 'PLAN_DEPRECATED' && keepsRefusal)) return undefined;
    throw error;
  }
}
