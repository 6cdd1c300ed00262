import { jsonEquals } from '../../../common/canonical-json.ts';
import { Refusal } from '../../../common/errors.ts';
import type { Json } from '../../../common/json.ts';

/** Names one start of a plan. */
export interface IdempotencyRecord {
  label: 'correlation id' | 'message id';
  key: string[];
  request: Json;
  expiresAt: number;
}

/** Makes a pipeline start once, however often it is asked for. */
export class MemoryIdempotencyRecords {
  private readonly kept = new Map<string, IdempotencyRecord & { pipelineId: string }>();

  /** The pipeline that the first request started. Refuses a key that comes again with another request. */
  startOnce(idempotencyRecord: IdempotencyRecord, now: number, start: () => string): string {
    const { label, key, request } = idempotencyRecord;
    const address = JSON.stringify([label, ...key]);
    const first = this.kept.get(address);
    if (!first || first.expiresAt <= now) {
      const pipelineId = start();
      this.kept.set(address, { ...idempotencyRecord, pipelineId });
      return pipelineId;
    }
    if (jsonEquals(first.request, request)) return first.pipelineId;
    throw new Refusal('IDEMPOTENCY_CONFLICT', `This ${label} has already started a pipeline, with other data.`);
  }
}
