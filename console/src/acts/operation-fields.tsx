import { useVersions } from '@/data/queries.ts';
import { asOptions, CheckField, Field, JsonField, SelectField } from '@/forms/field.tsx';
import { CHOICES, OPERATIONS, type Operation } from './operations.ts';

interface Props {
  op: Operation;
  planName?: string | undefined;
  /** The version to leave. */
  planId?: string | undefined;
  states?: string[];
  /** Then all that a cancel can do is stop that. */
  isUndoing?: boolean;
}

export function OperationFields({ op, planName, planId, states = [], isUndoing = false }: Props) {
  const { data: versions = [] } = useVersions(op === 'migrate' ? planName : undefined);
  const targets = versions.filter(({ id, isDeprecated }) => id !== planId && !isDeprecated);
  return (
    <>
      <p className="muted">{OPERATIONS[op].effect}</p>
      {op === 'force' && <SelectField label="To state" name="toState" options={asOptions(states)} isRequired />}
      {op === 'migrate' && (
        <>
          <SelectField
            label="To version"
            name="planId"
            options={targets.map(({ id, version }) => [id, `Version ${version}`])}
            isRequired
          />
          <StateMapField />
        </>
      )}
      <Field label="Reason" hint="Kept in the timeline." isRequired={op === 'force'}>
        {(props) => <input {...props} name="reason" autoComplete="off" />}
      </Field>
      {op === 'retry' && <CheckField name="rerun" label={CHOICES.rerun} />}
      {op === 'cancel' && <CheckField name="noUndo" label={CHOICES.noUndo} isRequired={isUndoing} />}
      {op === 'force' && <CheckField name="skip" label={CHOICES.skip} />}
    </>
  );
}

export const StateMapField = () => (
  <JsonField label="State map" name="stateMap" hint='For renamed states: {"OLD": "NEW"}.' />
);
