import { CircleAlert } from 'lucide-react';
import type { ReactNode } from 'react';
import { ShiftlineError } from 'shiftline/client';
import { Button } from './button.tsx';
import { Empty } from './notice.tsx';

interface Query<Data> {
  data: Data | undefined;
  error: Error | null;
  refetch(): unknown;
}

export function Loading() {
  return (
    <div className="loading" role="status" aria-label="Loading">
      <span />
      <span />
      <span />
    </div>
  );
}

export function Failed({ error, onRetry }: { error: Error; onRetry: () => void }) {
  return (
    <div className="failed-load" role="alert">
      <Empty icon={CircleAlert} title="This could not be shown">
        {error.message}
      </Empty>
      <Button onClick={onRetry}>Try again</Button>
    </div>
  );
}

/** What was read last stays up through a failed refresh; the shell tells when the service is out of reach. */
export function Loaded<Data>({ query, children }: { query: Query<Data>; children: (data: Data) => ReactNode }) {
  const isGone = query.error instanceof ShiftlineError && query.error.code === 'NOT_FOUND';
  if (query.data !== undefined && !isGone) return children(query.data);
  return query.error ? <Failed error={query.error} onRetry={() => query.refetch()} /> : <Loading />;
}

export function More({
  query,
}: {
  query: { hasNextPage: boolean; isFetchingNextPage: boolean; fetchNextPage(): unknown };
}) {
  return query.hasNextPage && <ShowMore disabled={query.isFetchingNextPage} onClick={() => query.fetchNextPage()} />;
}

export function ShowMore({
  children = 'Show more',
  ...props
}: {
  children?: ReactNode;
  disabled?: boolean;
  onClick(): void;
}) {
  return (
    <button type="button" className="more" {...props}>
      {children}
    </button>
  );
}
