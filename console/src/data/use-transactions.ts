import { MAX_PAGE_SIZE } from '@service/common/model/limits.ts';
import { useQuery } from '@tanstack/react-query';
import type { Pipeline, Transaction } from 'shiftline/client';
import { client } from '@/session/client.ts';
import { cache, REFRESH_MS } from './cache.ts';

interface History {
  all: Transaction[];
  /** Where the last page began. History only grows, so a refresh starts there. */
  lastPage: { cursor: string | undefined; offset: number };
}

export function useTransactions({ id, sequence }: Pipeline, reveal = false) {
  const queryKey = ['transactions', id, reveal];
  return useQuery({
    queryKey,
    queryFn: () => readOn(id, reveal, cache.getQueryData(queryKey)),
    select: (history) => history.all,
    structuralSharing: false,
    refetchInterval: ({ state }) => (state.data?.all.at(-1)?.sequence ?? 0) < sequence && REFRESH_MS / 10,
  });
}

async function readOn(
  id: string,
  reveal: boolean,
  known: History = { all: [], lastPage: { cursor: undefined, offset: 0 } },
): Promise<History> {
  const { cursor, offset } = known.lastPage;
  const { items, nextCursor } = await client.listTransactions(id, {
    limit: MAX_PAGE_SIZE,
    cursor,
    reveal: reveal || undefined,
  });
  const all = [...known.all.slice(0, offset), ...items];
  return nextCursor
    ? readOn(id, reveal, { all, lastPage: { cursor: nextCursor, offset: all.length } })
    : { ...known, all };
}
