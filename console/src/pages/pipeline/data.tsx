import { Eye, EyeOff } from 'lucide-react';
import { useState } from 'react';
import { type Json, stringifyJson } from 'shiftline/client';
import { usePipeline } from '@/data/queries.ts';
import { useCan } from '@/session/caller.ts';
import { Button } from '@/ui/button.tsx';
import { CopyButton } from '@/ui/copy-button.tsx';
import { JsonView } from '@/ui/json-view.tsx';
import { Choice, Panel } from '@/ui/layout.tsx';
import { type HistoryProps, paramsAt } from './history.ts';

const PARTS = ['params', 'results', 'output', 'error'] as const;

export function Data({ pipeline: veiled, transactions, step, onStep }: HistoryProps) {
  const [wanted, choose] = useState<(typeof PARTS)[number]>('params');
  const [isRevealed, setRevealed] = useState(false);
  const canReveal =
    useCan('sensitive:read') && (veiled.planDefinition.sensitive !== undefined || veiled.parentId !== null);
  const pipeline = usePipeline(veiled.id, isRevealed).data ?? veiled;
  const parts = PARTS.filter((part) => pipeline[part] !== null);
  // A retry takes the error away while it is being read.
  const chosen = parts.includes(wanted) ? wanted : 'params';
  const value = (step === undefined ? pipeline[chosen] : paramsAt(pipeline, transactions, step)) as Json;
  const tools = (
    <>
      {step === undefined ? (
        <Choice label="Part" options={parts} value={chosen} onChange={choose} />
      ) : (
        <Button onClick={() => onStep(undefined)}>Back to now</Button>
      )}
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
    <Panel title={step === undefined ? 'Data' : `Params at step ${step}`} tools={tools}>
      <div className="body">
        <JsonView key={chosen} value={value} marked={transactions.find(({ sequence }) => sequence === step)?.params} />
      </div>
    </Panel>
  );
}
