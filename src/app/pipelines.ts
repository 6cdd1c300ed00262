import { initRequest, permissionFor, shiftRequest, signalRequest } from '../api/commands.ts';
import { requireUuid } from '../api/fields.ts';
import type { Pipeline } from '../engine/model.ts';
import type { Runtime } from '../runtime/types.ts';
import type { Database } from '../store/database/index.ts';
import { requirePipeline } from '../store/pipelines/read.ts';
import { listPipelines } from '../store/queries/pipelines.ts';
import { readPipelineFilter } from '../store/queries/read-filter.ts';
import { listTransactions } from '../store/queries/transactions.ts';
import { pipelineText, transactionText } from '../views/pipelines.ts';
import { requireAnyOf } from './access.ts';
import type { UseCases } from './call.ts';
import { restedFor } from './rested.ts';
import { type RevealQuery, redactorFor } from './reveal.ts';
import { answerText, fullPipelineText, submit } from './submit.ts';
import { pageText } from './views.ts';

export function pipelineUseCases(runtime: Runtime, database: Database) {
  const fullText = (pipeline: Pipeline | undefined, query?: RevealQuery) => fullPipelineText(runtime, pipeline, query);

  return {
    async initPipeline({ body, query, origin, connection }) {
      const rested = restedFor(runtime, query.wait, connection);
      const { pipeline } = await submit(runtime, initRequest(body), origin);
      return fullText(pipeline && (await rested(pipeline)), query);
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
      return fullText(await restedFor(runtime, query.wait, connection)(pipeline), query);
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
