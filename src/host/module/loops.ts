/** What a module does in the background: starting pipelines for its receivers' records, and for `keepRunning`. */

import { hash } from 'node:crypto';
import { isJsonObject, type Json } from '../../common/json/exact.ts';
import { Refusal } from '../../common/model/errors.ts';
import { name } from '../../common/model/fields.ts';
import { hasEnded, PHASES } from '../../common/model/statuses.ts';
import { assertMatchesSchema } from '../../plan/json-schema.ts';
import { type Client, type PipelineSummary, ShiftlineError } from '../../sdk/client/index.ts';
import { backoffMs, pause } from '../../sdk/client/retry.ts';
import type { Logger } from '../../sdk/consumer/handler.ts';
import type { Incoming, Outcome, Receiver } from '../../sdk/host/index.ts';
import type { Config } from './config.ts';

const RESTART_PAUSE_MS = 1000;
/** The refusals that set a record aside. After any other, it waits until the plan, API key or service is fixed. */
const RECORD_ERRORS = ['BAD_REQUEST', 'TOO_LARGE', 'INVALID_PARAMS', 'EXPRESSION_FAILED', 'PARAM_CONFLICT'];

/** Runs `step` until `signal` aborts. It pauses for the milliseconds that it returns, and backs off if it throws. */
export async function repeat(step: () => Promise<number>, signal: AbortSignal, warn: (reason: string) => void) {
  for (let failures = 0; !signal.aborted; ) {
    try {
      const pauseMs = await step();
      failures = 0;
      await pause(pauseMs, signal);
    } catch (error) {
      if (signal.aborted) return;
      warn(reasonOf(error));
      await pause(backoffMs(++failures, error), signal);
    }
  }
}

/** When every address of a host name refuses a connection, Node's error has a code but no message. */
export function reasonOf(error: unknown): string {
  const { message, code } = Object(error);
  return String(message || code || error);
}

export interface OpenReceiver {
  name: string;
  receiver: Receiver;
  plan: string;
  toState: string | undefined;
  schema: Json | undefined;
  pauseMs: number;
}

/**
 * Starts a pipeline for each record of one batch, and returns how long to pause. A record's key goes into its
 * `correlationId`, so reading the record again starts nothing.
 */
export async function receiveBatch(source: OpenReceiver, client: Client, logger: Logger): Promise<number> {
  const records = await source.receiver.read();
  if (records.length === 0) return source.pauseMs;
  const attempts = await Promise.allSettled(records.map((record) => startFor(source, record, client)));
  const outcomes = attempts.flatMap((attempt) => (attempt.status === 'fulfilled' ? [attempt.value] : []));
  if (outcomes.length > 0) await source.receiver.settle(outcomes);
  for (const { record, reason } of outcomes) {
    if (reason !== undefined) logger.warn('A record is set aside', { receiver: source.name, key: record.key, reason });
  }
  for (const attempt of attempts) if (attempt.status === 'rejected') throw attempt.reason;
  return 0;
}

async function startFor(source: OpenReceiver, record: Incoming, client: Client): Promise<Outcome> {
  const { key, data: params, problem } = record;
  if (typeof key !== 'string') throw new TypeError('The adapter gave a record whose key is not a string.');
  if (problem !== undefined) return { record, reason: problem };
  if (!isJsonObject(params)) return { record, reason: "A record must be an object: it becomes the pipeline's params." };
  try {
    if (source.schema) assertMatchesSchema(source.schema, params, 'record');
    const { plan: planName, toState } = source;
    const init = { planName, toState, correlationId: correlationIdOf(source, key), params };
    return { record, pipelineId: (await client.initPipeline(init, { retryFor: '0s' })).id };
  } catch (error) {
    if (!(error instanceof Refusal || error instanceof ShiftlineError)) throw error;
    if (RECORD_ERRORS.includes(error.code) || isRefusedByGuard(error, source)) return { record, reason: error.message };
    if (error.code !== 'IDEMPOTENCY_CONFLICT') throw error;
    return { record, reason: 'A record with this key, but with other data, has already started a pipeline.' };
  }
}

/** Whether the plan allows the shift to `toState`, and only its guard refused this record's data. */
function isRefusedByGuard({ code, details }: Refusal | ShiftlineError, { toState }: OpenReceiver): boolean {
  return code === 'INVALID_TRANSITION' && Object(details).allowed?.includes(toState);
}

function correlationIdOf(source: OpenReceiver, key: string): string {
  const readable = `${source.name}:${key}`;
  return name.safeParse(readable).success ? readable : `${source.name}#${hash('sha256', JSON.stringify(key))}`;
}

/**
 * Starts a pipeline unless the plan has one that has not ended, waits for its end, and returns how long to pause.
 * Its `correlationId` holds the previous pipeline's id, so two hosts that act at the same moment start only one.
 */
export async function keepRunning(wanted: Config['keepRunning'][number], client: Client, signal: AbortSignal) {
  const { plan: planName, ...start } = wanted;
  const newestOf = async (phase?: PipelineSummary['phase']) =>
    (await client.listPipelines({ planName, limit: 1, signal, ...(phase && { phase }) })).items[0];
  let pipeline: Pick<PipelineSummary, 'id' | 'phase'> | undefined = await newestOf();
  if (!pipeline || hasEnded(pipeline.phase)) {
    const older = await Promise.all(PHASES.filter((phase) => !hasEnded(phase)).map(newestOf));
    const correlationId = `after:${pipeline?.id ?? 'none'}`;
    pipeline = older.find(Boolean) ?? (await client.initPipeline({ planName, ...start, correlationId }, { signal }));
  }
  while (pipeline.phase === 'running') pipeline = await client.getPipeline(pipeline.id, { wait: '60s', signal });
  return RESTART_PAUSE_MS;
}
