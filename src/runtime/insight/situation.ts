import type { Reason } from '../../api/insight.ts';
import type { QueueState } from '../../broker/index.ts';
import type { Outline } from '../../engine/model.ts';
import type { Redactor } from '../../redaction/redactor.ts';
import type { FoundSignal } from '../../store/coordination/signals.ts';

/** What has been read in order to say why a pipeline waits. */
export interface Situation {
  pipeline: Outline;
  redactor: Redactor;
  now: number;
  /** Undefined without a broker. */
  broker: { canPublish: boolean; queues: Map<string, QueueState>; answerQueueOf(format: string): string } | undefined;
  /** The first signals at each of the visit's `signalKeys`. */
  keyedSignals: FoundSignal[][];
  /** Whether a consumer has lately polled this replica for the queue. */
  isPolled(queueName: string): boolean;
}

export type Explanation = [code: Reason['code'], message: string];
