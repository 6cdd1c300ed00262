import { Eye, EyeOff } from 'lucide-react';
import { useState } from 'react';
import { type Json, stringifyJson } from 'shiftline/client';
import { usePipeline } from '@/data/queries.ts';
import { useTransactions } from '@/data/use-transactions.ts';
import { useCan } from '@/session/caller.ts';
import { Button } from '@/ui/button.tsx';
import { CopyButton } from '@/ui/copy-button.tsx';
import { capitalised } from '@/ui/format.ts';
import { JsonView } from '@/ui/json-view.tsx';
import { Choice, Panel } from '@/ui/layout.tsx';
import { type HistoryProps, paramsAt } from './history.ts';

const PARTS = ['params', 'results', 'output', 'error'] as const;

export function Data({ pipeline: redacted, transactions, step, onStep }: HistoryProps) {
  const [wanted, choose] = useState<(typeof PARTS)[number]>('params');
  const [isRevealed, setRevealed] = useState(false);
  const canReveal =
    useCan('sensitive:read') && (redacted.planDefinition.sensitive !== undefined || redacted.parentId !== null);
  const pipeline = usePipeline(redacted.id, isRevealed).data ?? redacted;
  const history = useTransactions(redacted, isRevealed).data ?? transactions;
  // The results that came during a visit are on the transaction that ended it.
  const ending = history.find(({ sequence }) => step !== undefined && sequence === step + 1);
  const data: Partial<Record<(typeof PARTS)[number], Json>> =
    step === undefined ? pipeline : { params: paramsAt(pipeline, history, step), results: ending?.results ?? null };
  const parts = PARTS.filter((part) => (data[part] ?? null) !== null);
  // A retry takes the error away while it is being read.
  const chosen = parts.includes(wanted) ? wanted : 'params';
  const value = data[chosen] ?? null;
  const added = chosen === 'params' ? history.find(({ sequence }) => sequence === step)?.params : undefined;
  const tools = (
    <>
      <Choice label="Part" options={parts} value={chosen} onChange={choose} />
      {step !== undefined && <Button onClick={() => onStep(undefined)}>Back to now</Button>}
      {canReveal && (
        <Button
          kind="quiet"
          icon={isRevealed ? EyeOff : Eye}
          label={isRevealed ? 'Hide sensitive values' : 'Reveal sensitive values'}
          onClick={() => setRevealed(!isRevealed)}
        />
      )}
      <CopyButton text={() => stringifyJson(value, undefined, 2)} label="Copy as JSON" />
    </>
  );
  return (
    <Panel title={step === undefined ? 'Data' : `${capitalised(chosen)} at step ${step}`} tools={tools}>
      <div className="body">
        <JsonView key={chosen} value={value} marked={added} />
      </div>
    </Panel>
  );
}
