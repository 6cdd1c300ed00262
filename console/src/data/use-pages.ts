import { useInfiniteQuery } from '@tanstack/react-query';
import type { Page } from 'shiftline/client';
import { REFRESH_MS } from './cache.ts';

export const PAGE_SIZE = 50;

/** A list whose `data` holds the items of all the pages asked for so far. */
export function usePages<Item>(queryKey: unknown[], read: (cursor?: string) => Promise<Page<Item>>, pace = REFRESH_MS) {
  return useInfiniteQuery({
    queryKey,
    queryFn: ({ pageParam }) => read(pageParam),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: (page) => page.nextCursor,
    select: itemsOf,
    // A refresh reads every page again, so a longer list is refreshed less often.
    refetchInterval: ({ state }) => pace * (state.data?.pages.length ?? 1),
  });
}

const itemsOf = <Item>({ pages }: { pages: Page<Item>[] }) => pages.flatMap((page) => page.items);
