import { PHASES_BY_OPERATION, UNDER_WAY } from '@service/common/model/statuses.ts';
import { Radio } from 'lucide-react';
import type { CallOptions, Pipeline } from 'shiftline/client';
import { useLocation } from 'wouter';
import { OperationFields } from '@/acts/operation-fields.tsx';
import { OPERATION_NAMES, OPERATIONS, type Operation, readOperation } from '@/acts/operations.ts';
import { expecting, VisitForm } from '@/acts/visit-form.tsx';
import { ActForm } from '@/forms/act-form.tsx';
import { asOptions, JsonField, SelectField } from '@/forms/field.tsx';
import { jsonOf } from '@/forms/read.ts';
import { stateNamesOf } from '@/graph/outline.ts';
import { titleOf } from '@/pipelines/name.tsx';
import { useCan } from '@/session/caller.ts';
import { client } from '@/session/client.ts';
import { DialogButton } from '@/ui/dialog.tsx';
import { capitalised } from '@/ui/format.ts';
import { paths } from '@/ui/paths.ts';

export function Actions({ pipeline }: { pipeline: Pipeline }) {
  const { phase } = pipeline;
  const canOperate = useCan('operate');
  const canSignal = useCan('pipeline:write');
  const offered = OPERATION_NAMES.filter(
    (op) => canOperate && (PHASES_BY_OPERATION[op].includes(phase) || (op === 'cancel' && phase === 'compensating')),
  );
  return (
    <>
      {canSignal && UNDER_WAY.includes(phase) && <SignalButton pipeline={pipeline} />}
      {offered.map((op) => {
        const label = capitalised(op);
        const isWayOn = op === 'resume' || (op === 'retry' && phase === 'stuck');
        return (
          <DialogButton
            key={op}
            label={label}
            icon={OPERATIONS[op].icon}
            kind={isWayOn ? 'primary' : 'plain'}
            title={`${label} ${titleOf(pipeline)}`}
          >
            {(close) => <OperationForm op={op} pipeline={pipeline} close={close} />}
          </DialogButton>
        );
      })}
    </>
  );
}

const HOLD_STILL = 'Close it, and look again. If the pipeline keeps moving, pause it first.';

function OperationForm({ op, pipeline, close }: { op: Operation; pipeline: Pipeline; close(): void }) {
  const { id, phase, currentStatus, planId, planName, planDefinition } = pipeline;
  const [, navigate] = useLocation();
  // A pause must catch a pipeline that is on the move, and does no harm wherever that has got to.
  const isTied = op !== 'pause';
  const form = {
    submit: `${capitalised(op)} the pipeline`,
    isDangerous: OPERATIONS[op].isDangerous,
    act: (fields: FormData, once: CallOptions): Promise<unknown> =>
      client[`${op}Pipeline`](id, { ...readOperation(fields), ...(isTied && expecting(pipeline)) }, once),
    onDone: op === 'purge' ? () => navigate(paths.pipelines()) : close,
  };
  const fields = (
    <OperationFields
      op={op}
      planName={planName}
      planId={planId}
      states={stateNamesOf(planDefinition)}
      isUndoing={phase === 'compensating'}
    />
  );
  if (!isTied) return <ActForm {...form}>{fields}</ActForm>;
  return (
    <VisitForm {...form} seen={pipeline} advice={phase === 'running' ? HOLD_STILL : undefined}>
      <p>
        This is for the pipeline while it is {phase} in <code>{currentStatus}</code>.
      </p>
      {fields}
    </VisitForm>
  );
}

function SignalButton({ pipeline }: { pipeline: Pipeline }) {
  const names = [
    ...new Set(
      pipeline.planDefinition.items.flatMap(({ on }) =>
        on && typeof on === 'object' && 'signal' in on ? on.signal : [],
      ),
    ),
  ];
  if (names.length === 0) return null;
  const send = (form: FormData, once: CallOptions) =>
    client.signalPipeline(
      {
        pipelineId: pipeline.id,
        name: String(form.get('name')),
        payload: jsonOf(form, 'payload', 'The payload'),
        expectedSequence: pipeline.sequence,
      },
      once,
    );
  return (
    <DialogButton label="Signal" icon={Radio} title={`Signal ${titleOf(pipeline)}`}>
      {(close) => (
        <VisitForm
          seen={{ id: pipeline.id, sequence: pipeline.sequence }}
          advice={HOLD_STILL}
          submit="Send the signal"
          act={send}
          onDone={close}
        >
          <SelectField
            label="Signal"
            name="name"
            options={asOptions(names)}
            defaultValue={names.length === 1 ? names[0] : ''}
            isRequired
          />
          <JsonField
            label="Payload"
            name="payload"
            hint="A signal that comes early waits until the pipeline listens for it."
          />
        </VisitForm>
      )}
    </DialogButton>
  );
}
