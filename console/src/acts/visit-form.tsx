import { UNDER_WAY } from '@service/common/statuses.ts';
import { type ReactNode, useEffect } from 'react';
import type { Phase, Pipeline } from 'shiftline/client';
import { cache } from '@/data/cache.ts';
import { usePipeline } from '@/data/queries.ts';
import { useTransactions } from '@/data/use-transactions.ts';
import { ActForm, type ActFormProps } from '@/forms/act-form.tsx';
import { moment } from '@/ui/format.ts';
import { FailureText, Notice } from '@/ui/notice.tsx';

/** The pipeline as it was when the form was opened. Without a `phase`, any in which it can move will do. */
export interface Seen {
  id: string;
  sequence: number;
  phase?: Phase;
}

/** Has the service refuse an act on a pipeline that has changed since the page last read it. */
export const expecting = ({ sequence, phase }: Seen) => ({ expectedSequence: sequence, expectedPhase: phase });

function hasChanged(seen: Seen, { sequence, phase }: Pipeline): boolean {
  if (sequence !== seen.sequence) return sequence > seen.sequence;
  return seen.phase ? phase !== seen.phase : !UNDER_WAY.includes(phase);
}

interface Props<Answer> extends ActFormProps<Answer> {
  seen: Seen;
  /** What to do once the pipeline has changed. */
  advice?: ReactNode;
}

/** A form for one visit. Once that is over, it says who ended it, and cannot be sent. */
export function VisitForm<Answer>({ seen, advice = 'Close it, and look again.', ...form }: Props<Answer>) {
  const pipeline = usePipeline(seen.id).data;
  const obstacle = pipeline && hasChanged(seen, pipeline) && (
    <Changed seen={seen} pipeline={pipeline}>
      {advice}
    </Changed>
  );
  return <ActForm {...form} obstacle={obstacle} />;
}

function Changed({ seen, pipeline, children }: { seen: Seen; pipeline: Pipeline; children: ReactNode }) {
  const move = useTransactions(pipeline).data?.find(({ sequence }) => sequence === seen.sequence + 1);
  // The rest of the page may be as old as the form.
  useEffect(() => void cache.invalidateQueries(), []);
  return (
    <Notice tone="failed">
      {move && (
        <>
          {['shift', 'force', 'signal'].includes(move.cause) ? (
            <>
              <strong>{move.actor}</strong> decided first, and moved it
            </>
          ) : (
            'It moved on by itself'
          )}{' '}
          from <code>{move.fromState}</code> to <code>{move.toState}</code> on {moment(move.createdAt)}.{' '}
        </>
      )}
      The pipeline is now {pipeline.phase} in <code>{pipeline.currentStatus}</code>
      {pipeline.error ? (
        <>
          {' '}
          (<FailureText failure={pipeline.error} />)
        </>
      ) : null}
      , so this form can no longer be sent. {children}
    </Notice>
  );
}
