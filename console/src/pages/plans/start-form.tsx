import { INITIAL_STATE, sourcesOf } from '@service/plan/sources.ts';
import type { CallOptions, JsonObject, Plan } from 'shiftline/client';
import { useLocation } from 'wouter';
import { ActForm } from '@/forms/act-form.tsx';
import { asOptions, Field, SelectField } from '@/forms/field.tsx';
import { choiceOf, textOf } from '@/forms/read.ts';
import { formOf, readField } from '@/forms/schema.ts';
import { SchemaFields } from '@/forms/schema-fields.tsx';
import { client } from '@/session/client.ts';
import { paths } from '@/ui/paths.ts';

export function StartForm({ plan: { id, planDefinition } }: { plan: Plan }) {
  const [, navigate] = useLocation();
  const params = formOf(planDefinition.params, 'params', 'Params');
  const firstItems = planDefinition.items.filter((item) => sourcesOf(item).includes(INITIAL_STATE));
  const targets = [...new Set(firstItems.flatMap((item) => (item.on ? [] : (item.stateName ?? []))))];
  const start = (form: FormData, once: CallOptions) =>
    client.initPipeline(
      {
        planId: id,
        params: readField(params, form) as JsonObject | undefined,
        toState: choiceOf(form, 'toState'),
        correlationId: textOf(form, 'correlationId'),
      },
      once,
    );
  return (
    <ActForm submit="Start" act={start} onDone={(pipeline) => navigate(paths.pipeline(pipeline.id))}>
      <SchemaFields field={params} />
      {targets.length > 0 && (
        <SelectField
          label="First shift"
          name="toState"
          options={asOptions(targets)}
          defaultValue={firstItems.length === 1 ? targets[0] : ''}
        />
      )}
      <Field label="Correlation id" hint="Your own name for this pipeline. Starting it again gives the same one.">
        {(props) => <input {...props} name="correlationId" autoComplete="off" />}
      </Field>
    </ActForm>
  );
}
