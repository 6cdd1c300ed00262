import { Field, JsonField, SelectField } from './field.tsx';
import type { SchemaField } from './schema.ts';

export function SchemaFields({ field }: { field: SchemaField }) {
  if (field.kind !== 'group') return <Control field={field} />;
  return field.members.map(([key, member]) =>
    member.kind === 'group' ? (
      <fieldset key={key} className="group stack">
        <legend>{member.label}</legend>
        <SchemaFields field={member} />
      </fieldset>
    ) : (
      <Control key={key} field={member} />
    ),
  );
}

function Control({
  field: { kind, name, label, hint, isRequired, choices, initial, example },
}: {
  field: SchemaField;
}) {
  const described = { label, hint, isRequired };
  const control = { name, defaultValue: initial };
  if (kind === 'choice') return <SelectField {...described} {...control} options={choices} />;
  if (kind === 'json') return <JsonField {...described} {...control} example={example} />;
  // A number is typed as text: a number input would pass it through a double.
  return (
    <Field {...described}>
      {(props) =>
        kind === 'longText' ? (
          <textarea {...props} {...control} rows={3} />
        ) : (
          <input {...props} {...control} autoComplete="off" inputMode={kind === 'number' ? 'decimal' : 'text'} />
        )
      }
    </Field>
  );
}
