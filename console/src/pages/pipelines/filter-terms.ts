import { useVersions } from '@/data/queries.ts';
import { moment, shortId } from '@/ui/format.ts';

const LABELS: Record<string, string> = { planName: 'plan', correlationId: 'correlation id' };

/** Gives the words for one field of a filter, as the address has it. */
export function useFilterTerms(planName: string | undefined) {
  const versions = useVersions(planName).data ?? [];
  return (name: string, value: string): string => {
    if (name === 'planId') return `version ${versions.find(({ id }) => id === value)?.version ?? shortId(value)}`;
    if (name === 'overdue') return 'with an overdue task';
    if (name === 'parentId') return `children of ${shortId(value)}`;
    if (name.startsWith('created') && Date.parse(value))
      return `started ${name.slice(7).toLowerCase()} ${moment(value)}`;
    return `${LABELS[name] ?? name}: ${value}`;
  };
}
