import { hasEnded } from '@service/common/model/statuses.ts';
import { type ReactNode, useMemo, useState } from 'react';
import { paceOf } from '@/data/queries.ts';
import { usePages } from '@/data/use-pages.ts';
import { client } from '@/session/client.ts';
import { counted } from '@/ui/format.ts';
import { Panel } from '@/ui/layout.tsx';
import { Loaded, More, ShowMore } from '@/ui/loaded.tsx';
import { useNow } from '@/ui/time.tsx';
import { Clock, type Entry, EntryRow, ResultsRow } from './entries.tsx';
import { type HistoryProps, type Visit, visitsOf } from './history.ts';
import { ScaleContext, SpanBar } from './span-bar.tsx';

const VISITS_AT_ONCE = 50;
const ENTRIES_AT_ONCE = 10;
const ENTRIES_A_PAGE = 250;
const CAUSES: Record<string, string> = {
  done: '',
  failed: 'after a failure',
  timer: 'by a timer',
  signal: 'by a signal',
};

/** The visits come from the transactions, so that the thousands of attempts of a fan-out do not hide what follows it. */
export function Timeline({ pipeline, transactions, step, onStep }: HistoryProps) {
  const { id, phase, updatedAt } = pipeline;
  const query = usePages(
    ['timeline', id],
    (cursor) => client.listTimeline(id, { limit: ENTRIES_A_PAGE, cursor }),
    paceOf(pipeline),
  );
  const [shown, setShown] = useState(VISITS_AT_ONCE);
  const visits = useMemo(() => visitsOf(pipeline, transactions), [pipeline, transactions]);
  const now = useNow();
  const isOver = hasEnded(phase);
  const scale = { from: Date.parse(pipeline.createdAt), until: Math.max(isOver ? 0 : now, Date.parse(updatedAt)) };
  return (
    <Panel title="Timeline" tools={<span className="muted">{counted(pipeline.sequence, 'shift')}</span>}>
      <Loaded query={query}>
        {(all) => {
          const entries = Map.groupBy(
            all.filter((entry): entry is Entry => entry.kind !== 'transaction' && entry.kind !== 'init'),
            (entry) => entry.sequence,
          );
          const listed = visits.slice(-shown);
          const readUpTo = Math.max(all.at(-1)?.sequence ?? 0, listed[0]?.sequence ?? 0);
          return (
            <ScaleContext value={scale}>
              {visits.length > shown && <ShowMore onClick={() => setShown(shown * 2)}>Show earlier steps</ShowMore>}
              <ol className="timeline">
                {listed.map((visit) => (
                  <li key={visit.sequence}>
                    <button
                      type="button"
                      className="line visit"
                      title="Show the params and results of this step"
                      aria-pressed={step === visit.sequence}
                      onClick={() => onStep(step === visit.sequence ? undefined : visit.sequence)}
                    >
                      <Clock at={new Date(visit.from).toISOString()} />
                      <span className="what">
                        <span className="step">{visit.sequence}</span>
                        <strong className="state">{visit.state}</strong>
                        <span className="muted">{causeOf(visit, all[0]?.kind === 'init' ? all[0].actor : '')}</span>
                      </span>
                      {(visit.until || !isOver) && (
                        <SpanBar from={visit.from} until={visit.until} tone={visit.until ? 'visit' : phase} />
                      )}
                    </button>
                    <Entries
                      entries={entries.get(visit.sequence) ?? []}
                      more={visit.sequence === readUpTo && <More query={query} />}
                    />
                    {visit.endedBy && <ResultsRow transaction={visit.endedBy} />}
                  </li>
                ))}
              </ol>
            </ScaleContext>
          );
        }}
      </Loaded>
    </Panel>
  );
}

function causeOf({ enteredBy }: Visit, initiator: string): string {
  if (!enteredBy) return `started by ${initiator}`;
  return CAUSES[enteredBy.cause] ?? `${enteredBy.cause === 'force' ? 'forced ' : ''}by ${enteredBy.actor}`;
}

function Entries({ entries, more }: { entries: Entry[]; more: ReactNode }) {
  const [isWhole, setWhole] = useState(false);
  const hidden = isWhole ? 0 : Math.max(0, entries.length - ENTRIES_AT_ONCE);
  return (
    <>
      <ol>
        {entries.slice(0, entries.length - hidden).map((entry, index) => (
          <EntryRow
            key={entry.kind === 'attempt' ? `${entry.taskId} ${entry.attempt} ${entry.outcome}` : index}
            entry={entry}
          />
        ))}
      </ol>
      {hidden > 0 ? <ShowMore onClick={() => setWhole(true)}>Show more of this step</ShowMore> : more}
    </>
  );
}
