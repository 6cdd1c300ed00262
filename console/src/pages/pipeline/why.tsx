import { ArrowRight } from 'lucide-react';
import type { Pipeline } from 'shiftline/client';
import { ShiftForm } from '@/acts/shift-form.tsx';
import { useWhy } from '@/data/queries.ts';
import { PipelineLink } from '@/pipelines/name.tsx';
import { DialogButton } from '@/ui/dialog.tsx';
import { Loaded } from '@/ui/loaded.tsx';
import { Prose } from '@/ui/prose.tsx';

export function Why({ pipeline }: { pipeline: Pipeline }) {
  const query = useWhy(pipeline.id);
  const needsPerson = query.data?.reasons.some(({ code }) => code === 'OVERDUE' || code === 'UNDELIVERABLE');
  return (
    <section className="why" aria-label="Why" data-tone={needsPerson ? 'stuck' : (query.data?.phase ?? pipeline.phase)}>
      <Loaded query={query}>
        {(why) => (
          <>
            <p className="summary">
              <Prose text={why.summary} />
            </p>
            <ul>
              {why.reasons
                .filter(({ message, childId }) => childId || !why.summary.includes(message))
                .map(({ message, childId }) => (
                  <li key={message}>
                    {!why.summary.includes(message) && <Prose text={message} />}{' '}
                    {childId && (
                      <>
                        Open the child <PipelineLink pipeline={{ id: childId }} />
                      </>
                    )}
                  </li>
                ))}
            </ul>
            <div className="row">
              {why.shifts
                .filter((shift) => shift.isPermitted)
                .map((shift) => (
                  <DialogButton
                    key={shift.toState}
                    label={`Shift to ${shift.toState}`}
                    icon={ArrowRight}
                    title={`Shift from ${why.state} to ${shift.toState}`}
                  >
                    {(close) => (
                      <ShiftForm pipelineId={pipeline.id} sequence={why.sequence} shift={shift} onDone={close} />
                    )}
                  </DialogButton>
                ))}
            </div>
          </>
        )}
      </Loaded>
    </section>
  );
}
