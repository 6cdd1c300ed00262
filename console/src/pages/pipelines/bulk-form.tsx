import { type ReactNode, useState } from 'react';
import type { BodyOf, PipelineSummary } from 'shiftline/client';
import { useLocation } from 'wouter';
import { OperationFields } from '@/acts/operation-fields.tsx';
import { CHOICES, OPERATIONS, type Operation, readOperation } from '@/acts/operations.ts';
import { useVersions } from '@/data/queries.ts';
import type { Filter } from '@/data/use-pipelines.ts';
import { ActForm } from '@/forms/act-form.tsx';
import { stateNamesOfAll } from '@/graph/outline.ts';
import { client } from '@/session/client.ts';
import { useJustAppeared } from '@/ui/double-click.ts';
import { capitalised, count, counted } from '@/ui/format.ts';
import { Notice } from '@/ui/notice.tsx';
import { useFilterTerms } from './filter-terms.ts';

type Request = BodyOf<'startJob'>;

interface Scope {
  filter: Filter;
  /** The same, as the address has it. */
  entries: [string, string][];
  /** As they were shown. Where there are any, they take the filter's place. */
  selected: PipelineSummary[];
}

interface Counted {
  request: Request;
  matched: number;
  /** What was chosen in the first step, in its words. */
  choices: string[];
}

/** Two steps: the service counts the pipelines, and then the job over those very pipelines is confirmed. */
export function BulkForm({ op, filter, entries, selected }: { op: Operation } & Scope) {
  const [preview, setPreview] = useState<Counted>();
  const versions = useVersions(op === 'force' ? filter.planName : undefined).data ?? [];
  const termOf = useFilterTerms(filter.planName);

  async function countFor(form: FormData): Promise<Counted> {
    const pipelines = selected.map(({ id, sequence, phase, planId }) => ({ id, sequence, phase, planId }));
    const request = { ...readOperation(form), op, filter: pipelines.length > 0 ? { pipelines } : filter } as Request;
    const { matched, selectionId } = await client.startJob({ ...request, dryRun: true });
    const ticked = Object.entries(CHOICES).flatMap(([name, label]) => (form.has(name) ? label : []));
    const choices = request.op === 'force' ? [`To state: ${request.toState}`, ...ticked] : ticked;
    return { request: { ...request, selectionId }, matched, choices };
  }

  const scope = (
    <p>
      <strong>Filter:</strong>{' '}
      {selected.length > 0
        ? `the ${counted(selected.length, 'selected pipeline')}, as shown in the list`
        : entries.map(([name, value]) => termOf(name, value)).join(', ')}
    </p>
  );
  return preview ? (
    <Confirmation {...preview} leftOut={selected.length - preview.matched}>
      {scope}
    </Confirmation>
  ) : (
    <ActForm submit="Count them" act={countFor} onDone={setPreview}>
      {scope}
      <OperationFields op={op} planName={filter.planName} states={stateNamesOfAll(versions)} />
    </ActForm>
  );
}

function Confirmation({
  request,
  matched,
  choices,
  leftOut,
  children,
}: Counted & { leftOut: number; children: ReactNode }) {
  const [, navigate] = useLocation();
  const { isDangerous, effect } = OPERATIONS[request.op];
  return (
    <ActForm
      submit={`${capitalised(request.op)} ${counted(matched, 'pipeline')}`}
      isDangerous={isDangerous}
      disabled={useJustAppeared() || matched === 0}
      act={(_form, once) => client.startJob(request, once)}
      onDone={() => navigate('/jobs')}
    >
      {children}
      {choices.map((choice) => (
        <strong key={choice}>{choice}</strong>
      ))}
      <Notice tone={isDangerous && matched > 0 ? 'stuck' : 'running'}>
        {matched === 0
          ? 'No pipeline matches now in a phase that allows this.'
          : `This applies to the ${counted(matched, 'pipeline')} just counted, except any that no longer match when you confirm. ${effect}`}
      </Notice>
      {leftOut > 0 && (
        <p className="muted">
          Left out: {count(leftOut)} that changed since the list showed them, or to which this does not apply.
        </p>
      )}
    </ActForm>
  );
}
