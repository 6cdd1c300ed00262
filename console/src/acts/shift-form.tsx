import type { AllowedShift } from '@service/api/insight.ts';
import type { ReactNode } from 'react';
import type { CallOptions, JsonObject } from 'shiftline/client';
import { formOf, readField } from '@/forms/schema.ts';
import { SchemaFields } from '@/forms/schema-fields.tsx';
import { client } from '@/session/client.ts';
import { VisitForm } from './visit-form.tsx';

interface Props {
  pipelineId: string;
  /** The visit that the person is looking at. If the pipeline has moved on, the shift is refused. */
  sequence: number;
  shift: AllowedShift;
  disabled?: boolean;
  advice?: ReactNode;
  onDone(): void;
}

export function ShiftForm({ pipelineId, sequence, shift, ...rest }: Props) {
  const { toState, when } = shift;
  const result = shift.form && formOf(shift.form, 'result', 'Result');
  const params = (shift.params || !result) && formOf(shift.params, 'params', 'Params to add');
  const send = (form: FormData, once: CallOptions) =>
    client.shiftPipeline(
      {
        pipelineId,
        toState,
        expectedSequence: sequence,
        result: result ? (readField(result, form) ?? {}) : undefined,
        params: params ? (readField(params, form) as JsonObject | undefined) : undefined,
      },
      once,
    );
  return (
    <VisitForm {...rest} seen={{ id: pipelineId, sequence }} submit={`Shift to ${toState}`} act={send}>
      {when && (
        <p className="muted">
          Allowed only if <code>{when}</code>
        </p>
      )}
      {result && <SchemaFields field={result} />}
      {params && <SchemaFields field={params} />}
    </VisitForm>
  );
}
