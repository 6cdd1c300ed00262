import { createContext, useContext } from 'react';
import type { Tone } from '@/ui/badge.tsx';
import { span } from '@/ui/format.ts';

/** The stretch of time that the bars are drawn against. What has not ended runs to its end. */
export const ScaleContext = createContext({ from: 0, until: 1 });

export function SpanBar({ from, until, tone }: { from: number; until: number | undefined; tone: Tone | 'visit' }) {
  const scale = useContext(ScaleContext);
  const length = Math.max(0, (until ?? scale.until) - from);
  const share = (ms: number) => `${Math.min(100, (100 * ms) / Math.max(1, scale.until - scale.from))}%`;
  return (
    <>
      <span className="track">
        <span data-tone={tone} style={{ left: share(from - scale.from), width: share(length) }} />
      </span>
      <span className="duration">{span(length)}</span>
    </>
  );
}
