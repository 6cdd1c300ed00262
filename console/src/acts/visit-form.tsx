import { MAX_PAGE_SIZE } from '@service/common/model/limits.ts';
import { UNDER_WAY } from '@service/common/model/statuses.ts';
import { useQuery } from '@tanstack/react-query';
import { type ReactNode, useEffect } from 'react';
import type { Phase, Pipeline } from 'shiftline/client';
import { cache } from '@/data/cache.ts';
import { usePipeline } from '@/data/queries.ts';
import { useTransactions } from '@/data/use-transactions.ts';
import { ActForm, type ActFormProps } from '@/forms/act-form.tsx';
import { client } from '@/session/client.ts';
import { capitalised, moment } from '@/ui/format.ts';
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

/** The acts that give a pipeline each of these phases within a visit. */
const ACTS: Partial<Record<Phase, string[]>> = {
  cancelled: ['cancel'],
  compensating: ['cancel'],
  paused: ['pause'],
  running: ['resume', 'retry'],
};

/** An operator's act writes no transaction, so only the timeline tells who it was. */
function useLastAct({ id, sequence, phase }: Pipeline, enabled: boolean) {
  async function queryFn() {
    let last = null;
    for await (const entry of client.listTimeline(id, { limit: MAX_PAGE_SIZE }))
      if (entry.sequence === sequence && 'detail' in entry && ACTS[phase]?.includes(entry.kind)) last = entry;
    return last;
  }
  return useQuery({
    queryKey: ['last act', id, sequence, phase],
    queryFn,
    enabled,
    staleTime: 'static',
    gcTime: 0,
    refetchInterval: false,
  }).data;
}

function Changed({ seen, pipeline, children }: { seen: Seen; pipeline: Pipeline; children: ReactNode }) {
  const move = useTransactions(pipeline).data?.find(({ sequence }) => sequence === seen.sequence + 1);
  const act = useLastAct(pipeline, pipeline.sequence === seen.sequence);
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
      {act && (
        <>
          <strong>{act.actor}</strong> acted first, with {capitalised(act.kind)} on {moment(act.at)}.{' '}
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
