import { initRequest, permissionFor, shiftRequest, signalRequest } from '../api/commands.ts';
import { requireUuid } from '../api/fields.ts';
import type { Pipeline } from '../engine/model.ts';
import { weightOf } from '../engine/weight.ts';
import type { Sources } from '../runtime/insight/sources.ts';
import { Reservation } from '../runtime/request-memory.ts';
import { requirePipeline } from '../store/pipelines/read.ts';
import { listPipelines, pipelineBytes } from '../store/queries/pipelines.ts';
import { readPipelineFilter } from '../store/queries/read-filter.ts';
import { listTransactions } from '../store/queries/transactions.ts';
import { pipelineText, transactionText } from '../views/pipelines.ts';
import { requireAnyOf } from './access.ts';
import type { UseCases } from './call.ts';
import type { Reads } from './reads.ts';
import { answerText, fullPipelineText, submit, waitAfterStart, waiterFor } from './submit.ts';
import { pageText, type RevealQuery, redactorFor } from './views.ts';

export function pipelineUseCases({ runtime, database }: Sources, reads: Reads) {
  const fullText = (pipeline: Pipeline | undefined, query?: RevealQuery) => fullPipelineText(runtime, pipeline, query);

  return {
    async initPipeline(call) {
      const { body, query, connection } = call;
      const waitFor = waiterFor(runtime, query.wait, connection);
      const { pipeline } = await submit(runtime, initRequest(body), call);
      return fullText(pipeline && (await waitAfterStart(waitFor, pipeline, connection)), query);
    },

    async shiftPipeline(call) {
      requireAnyOf(call.origin.actor, [permissionFor(call.body)]);
      return fullText((await submit(runtime, shiftRequest(call.body), call)).pipeline);
    },

    async signalPipeline(call) {
      const request = signalRequest(call.body);
      const answer = await submit(runtime, request, call);
      return request.op === 'signal' ? fullText(answer.pipeline) : answerText(request, answer);
    },

    async getPipeline({ id, query, connection }) {
      const reservation = new Reservation(connection.memory);
      const found = await reads.run('record', connection, async () => {
        // Reading large pipelines only to refuse them would keep the small ones waiting.
        if (reads.isShortOfMemory)
          reservation.require(await pipelineBytes(database, requireUuid('pipeline', id)), 'read');
        return requirePipeline(database, id);
      });
      reservation.set(0);
      const pipeline = await waiterFor(runtime, query.wait, connection)(found);
      // Reserved before it is printed, since one commit can end thousands of waits.
      const { definitionText } = await runtime.plans.get(pipeline.planId);
      reservation.require(weightOf(pipeline) + definitionText.length, 'read');
      return fullText(pipeline, query);
    },

    async listPipelines({ query }) {
      const filter = await readPipelineFilter(query, database, runtime.plans);
      return pageText(await listPipelines(database, filter, query), (pipeline) =>
        pipelineText(pipeline, redactorFor(query, pipeline)),
      );
    },

    async listTransactions({ id, query }) {
      const page = await listTransactions(database, requireUuid('pipeline', id), query);
      const redactor = redactorFor(query, await requirePipeline(database, id));
      return pageText(page, (transaction) => transactionText(transaction, redactor));
    },
  } satisfies Partial<UseCases>;
}
