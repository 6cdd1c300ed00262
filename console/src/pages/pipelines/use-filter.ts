import { useSearchParams } from 'wouter';
import type { Filter } from '@/data/use-pipelines.ts';

const FIELDS = [
  'planName',
  'planId',
  'state',
  'phase',
  'awaiting',
  'overdue',
  'correlationId',
  'parentId',
  'createdAfter',
  'createdBefore',
];
const PARAM = 'param.';

/** The address is the filter's only store, under the names that the API gives its fields. */
export function useFilter() {
  const [search, setSearch] = useSearchParams();
  const entries = [...new Map(search)].filter(
    ([name, value]) => value !== '' && (FIELDS.includes(name) || name.startsWith(PARAM)),
  );
  const params = entries
    .filter(([name]) => name.startsWith(PARAM))
    .map(([name, value]) => [name.slice(PARAM.length), value]);
  const filter: Filter = Object.fromEntries(entries.filter(([name]) => FIELDS.includes(name)));
  if (params.length > 0) filter.param = Object.fromEntries(params);

  function change(changes: Record<string, string | undefined>) {
    const next = new URLSearchParams(search);
    for (const [name, value] of Object.entries(changes)) {
      if (value) next.set(name, value);
      else next.delete(name);
    }
    setSearch(next);
  }
  return { filter, entries, text: search.get('q') || undefined, change, key: search.toString() };
}
