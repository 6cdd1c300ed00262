import { uuidOf } from '@service/common/model/ids.ts';
import type { Page, PipelineSummary, QueryOf } from 'shiftline/client';
import { client } from '@/session/client.ts';
import { cache, SLOW_REFRESH_MS } from './cache.ts';
import { PAGE_SIZE, usePages } from './use-pages.ts';

export type Filter = Omit<QueryOf<'listPipelines'>, 'limit' | 'cursor' | 'reveal'>;

export const usePipelines = (filter: Filter, text?: string) =>
  usePages(['pipelines', JSON.stringify(filter), text], (cursor) =>
    text ? search(filter, text, cursor) : client.listPipelines({ ...filter, limit: PAGE_SIZE, cursor }),
  );

/** Asks for `text` as a correlation id and as each searchable param. Its cursor lists the questions with more to give. */
async function search(filter: Filter, text: string, cursor?: string): Promise<Page<PipelineSummary>> {
  if (uuidOf('pipeline', text)) return { items: [await client.getPipeline(text)], nextCursor: null };
  const questions: QueryOf<'listPipelines'>[] = cursor ? JSON.parse(cursor) : await questionsFor(filter, text);
  const pages = await Promise.all(
    questions.map((each) => client.listPipelines({ ...filter, ...each, limit: PAGE_SIZE })),
  );
  const unfinished = pages.flatMap(({ nextCursor }, index) =>
    nextCursor ? { ...questions[index], cursor: nextCursor } : [],
  );
  return {
    items: pages.flatMap((page) => page.items).sort((left, right) => right.id.localeCompare(left.id)),
    nextCursor: unfinished.length > 0 ? JSON.stringify(unfinished) : null,
  };
}

async function questionsFor({ planName, planId, param }: Filter, text: string): Promise<Filter[]> {
  const names = await cache.fetchQuery({
    queryKey: ['searchable', planName, planId],
    staleTime: SLOW_REFRESH_MS,
    async queryFn() {
      const found = new Set<string>();
      for await (const plan of planId ? [client.getPlan(planId)] : client.listPlans({ name: planName })) {
        for (const name of plan.planDefinition.searchable ?? []) found.add(name);
      }
      return [...found];
    },
  });
  return [{ correlationId: text }, ...names.map((name) => ({ param: { ...param, [name]: text } }))];
}
