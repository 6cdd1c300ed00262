import { type ComponentProps, useState } from 'react';
import type { AnswerOf, BodyOf } from 'shiftline/client';
import { StateMapField } from '@/acts/operation-fields.tsx';
import { readOperation } from '@/acts/operations.ts';
import { ActForm } from '@/forms/act-form.tsx';
import { Cases } from '@/pipelines/cases.tsx';
import { client } from '@/session/client.ts';
import { count, counted } from '@/ui/format.ts';
import { Notice } from '@/ui/notice.tsx';

const MAX_LISTED = 20;

export function Rehearsal({ body }: { body: BodyOf<'registerPlan'> }) {
  const [report, setReport] = useState<AnswerOf<'rehearsePlan'>>();
  const rehearse = (form: FormData) => client.rehearsePlan({ ...body, stateMap: readOperation(form).stateMap });
  return (
    <ActForm submit="Rehearse" isRepeatable act={rehearse} onDone={setReport}>
      <p className="muted">
        Replays this plan's stored history against the draft, and tries its live pipelines on it. Nothing is written.
      </p>
      <StateMapField />
      {report && (
        <>
          <Notice tone={report.divergedCount + report.strandedCount > 0 ? 'stuck' : 'completed'}>
            Replayed {counted(report.replayed, 'pipeline')}
            {report.inconclusive > 0 && ` (${count(report.inconclusive)} only in part)`}. {count(report.divergedCount)}{' '}
            would have gone another way, and {count(report.strandedCount)} could not be migrated.
          </Notice>
          <Section title="Would have gone another way" cases={report.diverged} />
          <Section title="Could not be migrated" cases={report.stranded} />
        </>
      )}
    </ActForm>
  );
}

function Section({ title, cases }: { title: string } & ComponentProps<typeof Cases>) {
  if (cases.length === 0) return null;
  return (
    <section>
      <h3>
        {title}
        {cases.length > MAX_LISTED && ` (the newest ${MAX_LISTED})`}
      </h3>
      <Cases cases={cases.slice(0, MAX_LISTED)} />
    </section>
  );
}
