import { structuredPatch } from 'diff';
import { Equal } from 'lucide-react';
import { useMemo } from 'react';
import { Empty } from '@/ui/notice.tsx';

const KINDS: Record<string, string> = { '+': 'added', '-': 'removed' };
const TIME_LIMIT_MS = 1000;

export function Difference({ before, after }: { before: string; after: string }) {
  const patch = useMemo(
    () => structuredPatch('', '', `${before}\n`, `${after}\n`, '', '', { context: 5, timeout: TIME_LIMIT_MS }),
    [before, after],
  );
  if (!patch) return <Empty icon={Equal} title="These differ too much to compare" />;
  if (patch.hunks.length === 0) return <Empty icon={Equal} title="There is no difference" />;
  return (
    <div className="listing">
      {patch.hunks.map(({ newStart, lines }) => (
        <pre key={newStart}>
          <span className="place">Line {newStart}</span>
          {lines.map((line, index) => (
            <span key={index} className={KINDS[line.charAt(0)]}>
              {line}
            </span>
          ))}
        </pre>
      ))}
    </div>
  );
}
