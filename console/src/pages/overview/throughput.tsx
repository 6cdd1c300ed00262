import type { AnswerOf } from 'shiftline/client';
import { count, timeOfDay } from '@/ui/format.ts';
import { Panel } from '@/ui/layout.tsx';

type Minute = AnswerOf<'getOverview'>['throughput'][number];

const SPANS_IN_MINUTES = [20, 40];
const ENDS = ['completed', 'failed', 'cancelled'] as const;
const SERIES = ['started', ...ENDS] as const;

/** An even, round number, so that the line halfway up is round too. */
function ceilingOf(peak: number): number {
  const step = 2 * 10 ** Math.max(0, Math.floor(Math.log10(peak / 2)));
  return Math.max(2, Math.ceil(peak / step) * step);
}

/** A service that has only just got work would otherwise show a sliver at the edge of an empty hour. */
function busyPart(hour: Minute[]): Minute[] {
  const busyFor = hour.length - hour.findIndex((minute) => SERIES.some((series) => minute[series] > 0));
  return hour.slice(-(SPANS_IN_MINUTES.find((length) => length >= busyFor) ?? hour.length));
}

export function Throughput({ hour }: { hour: Minute[] }) {
  const minutes = busyPart(hour);
  const top = ceilingOf(
    Math.max(1, ...minutes.flatMap((each) => [each.started, each.completed + each.failed + each.cancelled])),
  );
  const height = (amount: number) => ({ height: `${(100 * amount) / top}%` });
  const legend = SERIES.map((series) => (
    <span key={series} className="dot muted" data-tone={series}>
      {count(minutes.reduce((sum, minute) => sum + minute[series], 0))} {series}
    </span>
  ));
  return (
    <Panel title="Pipelines a minute" tools={<span className="legend">{legend}</span>}>
      <div className="chart" role="img" aria-label="Pipelines started and ended in each recent minute">
        <div className="scale">
          {[top, top / 2, 0].map((amount) => (
            <span key={amount}>{count(amount)}</span>
          ))}
        </div>
        <div className="bars">
          {minutes.map((minute) => (
            <div
              key={minute.at}
              title={[timeOfDay(minute.at), ...SERIES.map((series) => `${count(minute[series])} ${series}`)].join('\n')}
            >
              <span data-tone="started" style={height(minute.started)} />
              {ENDS.map((end) => (
                <span key={end} data-tone={end} style={height(minute[end])} />
              ))}
            </div>
          ))}
        </div>
        <div className="times">
          <span>{minutes.length}m ago</span>
          <span>{minutes.length / 2}m ago</span>
          <span>now</span>
        </div>
      </div>
    </Panel>
  );
}
