/** The calls that are more than JSON in and JSON out: running a plan, files and the feed. */
import type { TransactionAnswer } from '../../api/answers.ts';
import type { FileAnswer, PendingAnswer } from '../../api/routes/integrations.ts';
import { parseJson } from '../../common/json/exact.ts';
import { randomToken } from '../../common/random.ts';

import { encodeJson } from './encode.ts';
import { PREFIX, queryText, segment } from './endpoints.ts';
import { ShiftlineError } from './error.ts';
import type { Requester } from './requester.ts';
import { backoffMs, pause, retrying, WAIT_STEP_MS, Wait } from './retry.ts';
import type { Settings } from './settings.ts';
import type { CallOptions, QueryOf } from './types.ts';

/** A feed that misses three of the service's keep-alive messages is reconnected. */
const SILENCE_MS = 45_000;

export type FileContent = Blob | Uint8Array | string | ReadableStream<Uint8Array> | AsyncIterable<Uint8Array>;
export type FeedEvent = { id: string; transaction: TransactionAnswer };

export interface IntegrationMethods {
  /** The plan's output. Throws `PIPELINE_FAILED`, or `STILL_RUNNING` once `wait` is over; both have a `pipelineId`. */
  runPlan<Output = unknown>(
    planName: string,
    params?: object | FormData,
    options?: QueryOf<'runPlan'> & CallOptions,
  ): Promise<Output>;
  /** A stream is sent once; anything else is repeated like other calls. */
  uploadFile(
    content: FileContent,
    options?: { name?: string; contentType?: string } & CallOptions,
  ): Promise<FileAnswer>;
  /** Read the answer's `body` as a stream, or call its `arrayBuffer()` or `text()`. */
  downloadFile(file: string | { id: string }, options?: CallOptions): Promise<Response>;
  /** Transactions from now on, or after an event's id. It reconnects without gaps, and ends when the signal aborts. */
  readFeed(options?: { after?: string; signal?: AbortSignal; onOpen?: () => void }): AsyncGenerator<FeedEvent>;
}

export function integrationMethods(requester: Requester, settings: Settings): IntegrationMethods {
  return {
    async runPlan(planName, params = {}, options = {}) {
      const { signal, retryFor: _retryFor, idempotencyKey = randomToken(), wait = '30s', ...query } = options;
      const route = `${PREFIX}/run/${segment(planName, "a plan's name")}`;
      const body = params instanceof FormData ? params : encodeJson(params);
      const waiting = new Wait(wait);
      const attempt = () => {
        const left = waiting.next();
        const request = { method: 'POST', path: route + queryText({ ...query, wait: left }), idempotencyKey, signal };
        return typeof body === 'string'
          ? requester.send({ ...request, body, wait: left })
          : requester.sendBytes(request, body);
      };
      for (;;) {
        try {
          return (await retrying(attempt, options, settings)) as never;
        } catch (error) {
          const isPending = error instanceof ShiftlineError && error.code === 'STILL_RUNNING';
          if (!isPending || (error.details as PendingAnswer).phase === 'stuck' || waiting.isOver) throw error;
          await pause(WAIT_STEP_MS, signal);
        }
      }
    },

    async uploadFile(content, options = {}) {
      const { signal, idempotencyKey = randomToken(), contentType } = options;
      const name = options.name ?? (content as { name?: string }).name;
      const request = { method: 'POST', path: `${PREFIX}/file${queryText({ name })}`, idempotencyKey, signal };
      const isRepeatable = typeof content === 'string' || content instanceof Blob || ArrayBuffer.isView(content);
      const attempt = () => requester.sendBytes(request, content, contentType ? { 'content-type': contentType } : {});
      return (await retrying(attempt, isRepeatable ? options : { ...options, retryFor: 0 }, settings)) as FileAnswer;
    },

    async downloadFile(file, options = {}) {
      const path = `${PREFIX}/file/${segment(typeof file === 'string' ? file : file?.id, 'a file or its id')}`;
      return retrying(() => requester.open({ method: 'GET', path, signal: options.signal }), options, settings);
    },

    async *readFeed({ after, signal, onOpen } = {}) {
      for (let failures = 1; !signal?.aborted; failures += 1) {
        try {
          for await (const block of readEvents(requester, `${PREFIX}/feed${queryText({ after })}`, signal)) {
            const [, id, data] = /^id: (.+)(?:\ndata: ([^\n]+))?$/.exec(block) ?? [];
            if (id === undefined) throw requester.unexpectedAnswer(200);
            if (failures > 0) onOpen?.();
            [after, failures] = [id, 0];
            if (data) yield { id, transaction: parseJson(data, settings.numbers) as TransactionAnswer };
          }
        } catch (error) {
          if (!signal?.aborted && !(error instanceof ShiftlineError && error.isTransient)) throw error;
        }
        await pause(backoffMs(failures + 1), signal);
      }
    },
  };
}

/** The text of each server-sent event. It ends when the connection breaks or falls silent. */
async function* readEvents(requester: Requester, path: string, signal?: AbortSignal): AsyncGenerator<string> {
  const { body } = await requester.open({ method: 'GET', path, signal });
  const reader = (body as ReadableStream).pipeThrough(new TextDecoderStream()).getReader();
  const hangUp = () => reader.cancel().catch(() => {});
  try {
    for (let rest = ''; ; ) {
      const silence = setTimeout(hangUp, SILENCE_MS);
      const { value } = await reader.read().catch(() => ({ value: undefined }));
      clearTimeout(silence);
      if (value === undefined) return;
      const blocks = (rest + value).split('\n\n');
      rest = blocks.pop() ?? '';
      yield* blocks;
    }
  } finally {
    await hangUp();
  }
}
