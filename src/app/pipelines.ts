import { initRequest, permissionFor, shiftRequest, signalRequest } from '../api/commands.ts';
import { requireUuid } from '../api/fields.ts';
import type { Pipeline } from '../engine/model.ts';
import type { Sources } from '../runtime/insight/sources.ts';
import { requirePipeline } from '../store/pipelines/read.ts';
import { listPipelines } from '../store/queries/pipelines.ts';
import { readPipelineFilter } from '../store/queries/read-filter.ts';
import { listTransactions } from '../store/queries/transactions.ts';
import { pipelineText, transactionText } from '../views/pipelines.ts';
import { requireAnyOf } from './access.ts';
import type { UseCases } from './call.ts';
import { answerText, fullPipelineText, submit, waiterFor } from './submit.ts';
import { pageText, type RevealQuery, redactorFor } from './views.ts';

export function pipelineUseCases({ runtime, database }: Sources) {
  const fullText = (pipeline: Pipeline | undefined, query?: RevealQuery) => fullPipelineText(runtime, pipeline, query);

  return {
    async initPipeline({ body, query, origin, connection }) {
      const waitFor = waiterFor(runtime, query.wait, connection);
      const { pipeline } = await submit(runtime, initRequest(body), origin);
      return fullText(pipeline && (await waitFor(pipeline)), query);
    },

    async shiftPipeline({ body, origin }) {
      requireAnyOf(origin.actor, [permissionFor(body)]);
      return fullText((await submit(runtime, shiftRequest(body), origin)).pipeline);
    },

    async signalPipeline({ body, origin }) {
      const request = signalRequest(body);
      const answer = await submit(runtime, request, origin);
      return request.op === 'signal' ? fullText(answer.pipeline) : answerText(request, answer);
    },

    async getPipeline({ id, query, connection }) {
      const pipeline = await requirePipeline(database, id);
      return fullText(await waiterFor(runtime, query.wait, connection)(pipeline), query);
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
