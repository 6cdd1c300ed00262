/** What happened during one visit: attempts, signals and operators' acts. */
import type { TimelineEntry } from '@service/api/insight.ts';
import { Check, CircleDashed, CircleSlash, ClipboardList, Flag, X } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import type { Json, Transaction } from 'shiftline/client';
import { PipelineLink } from '@/pipelines/name.tsx';
import type { Tone } from '@/ui/badge.tsx';
import { capitalised, clipped, moment, timeOfDay } from '@/ui/format.ts';
import { JsonView } from '@/ui/json-view.tsx';
import { FailureText } from '@/ui/notice.tsx';
import { SpanBar } from './span-bar.tsx';

export type Entry = Exclude<TimelineEntry, { kind: 'transaction' }>;

const OUTCOMES = {
  open: { tone: 'running', Icon: CircleDashed },
  done: { tone: 'completed', Icon: Check },
  failed: { tone: 'failed', Icon: X },
  abandoned: { tone: 'cancelled', Icon: CircleSlash },
} as const;

export const Clock = ({ at }: { at: string }) => (
  <time dateTime={at} title={moment(at)}>
    {timeOfDay(at)}
  </time>
);

export function EntryRow({ entry }: { entry: Entry }) {
  if (entry.kind !== 'attempt') {
    const { name, reason, undo, skipped } = entry.detail;
    return (
      <Row at={entry.at} tone="paused" details={{ actor: entry.actor, ...entry.detail }}>
        <span className="what">
          <Flag /> {capitalised(entry.kind)} {typeof name === 'string' && name}
          {undo === false && 'without undo'}
          {Array.isArray(skipped) && `skipping ${skipped.join(', ')}`}
          <span className="muted">
            by {entry.actor}
            {typeof reason === 'string' && `: ${clipped(reason, 200)}`}
          </span>
        </span>
      </Row>
    );
  }
  const { taskId, name, queueName, childId, attempt, outcome, startedAt, endedAt, result, error } = entry;
  const { tone, Icon } = OUTCOMES[outcome];
  const note = (error || childId) && (
    <>
      {error && <FailureText failure={error} />} {childId && <PipelineLink pipeline={{ id: childId }} />}
    </>
  );
  return (
    <Row
      at={startedAt}
      tone={tone}
      note={note}
      details={{ taskId, outcome, ...(error ? { error: error as Json } : { result }) }}
    >
      <span className="what">
        <Icon aria-label={outcome} /> <span title={name}>{name}</span>
        <span className="muted">
          {queueName ?? 'child'}
          {(attempt > 1 || error) && ` · attempt ${attempt}`}
        </span>
      </span>
      <SpanBar from={Date.parse(startedAt)} until={endedAt ? Date.parse(endedAt) : undefined} tone={tone} />
    </Row>
  );
}

/** The results with which a visit ended. A later visit may have replaced them in the pipeline's data. */
export function ResultsRow({ transaction: { results, cause, actor, createdAt } }: { transaction: Transaction }) {
  const names = Object.keys(results);
  if (names.length === 0) return null;
  return (
    <ol>
      <Row at={createdAt} tone="paused" details={results}>
        <span className="what">
          <ClipboardList /> Results
          <span className="muted">
            {names.join(', ')}
            {cause === 'shift' && ` · by ${actor}`}
          </span>
        </span>
      </Row>
    </ol>
  );
}

function Row({
  at,
  tone,
  note,
  details,
  children,
}: {
  at: string;
  tone: Tone;
  note?: ReactNode;
  details: Json;
  children: ReactNode;
}) {
  const [isOpen, setOpen] = useState(false);
  return (
    <li data-tone={tone}>
      <button type="button" className="line" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        <Clock at={at} />
        {children}
      </button>
      {note && <div className="aside">{note}</div>}
      {isOpen && (
        <div className="aside">
          <JsonView value={details} />
        </div>
      )}
    </li>
  );
}
