import { useVersions } from '@/data/queries.ts';
import { asOptions, CheckField, Field, JsonField, SelectField } from '@/forms/field.tsx';
import { OPERATIONS, type Operation } from './operations.ts';

interface Props {
  op: Operation;
  planName?: string | undefined;
  /** The version to leave. */
  planId?: string | undefined;
  states?: string[];
}

export function OperationFields({ op, planName, planId, states = [] }: Props) {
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
      {op === 'retry' && <CheckField name="rerun" label="Also run again a claimed task, which may have run already" />}
    </>
  );
}

export const StateMapField = () => (
  <JsonField label="State map" name="stateMap" hint='For renamed states: {"OLD": "NEW"}.' />
);
