import { type ReactNode, useId } from 'react';

interface Props {
  label: string;
  hint?: string | undefined;
  isRequired?: boolean;
  children(control: { id: string; required: boolean; 'aria-describedby': string | undefined }): ReactNode;
}

export function Field({ label, hint, isRequired = false, children }: Props) {
  const id = useId();
  return (
    <div className="field">
      <span>
        <label htmlFor={id}>{label}</label> {!isRequired && <small>optional</small>}
      </span>
      {children({ id, required: isRequired, 'aria-describedby': hint && `${id}-hint` })}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

interface SelectProps {
  label: string;
  name: string;
  /** Each a value and its label. */
  options: (readonly [string, string])[];
  hint?: string | undefined;
  isRequired?: boolean;
  defaultValue?: string;
}

export function SelectField({ name, options, defaultValue, ...field }: SelectProps) {
  return (
    <Field {...field}>
      {(props) => (
        <select {...props} name={name} defaultValue={defaultValue}>
          <option value="">{field.isRequired ? 'Choose…' : '—'}</option>
          {options.map(([value, label]) => (
            <option key={value} value={value}>
              {label}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}

export function JsonField({
  name,
  defaultValue,
  example = 'JSON',
  ...field
}: Omit<SelectProps, 'options'> & { example?: string }) {
  return (
    <Field {...field}>
      {(props) => (
        <textarea
          {...props}
          name={name}
          className="mono"
          rows={3}
          placeholder={example}
          spellCheck={false}
          defaultValue={defaultValue}
        />
      )}
    </Field>
  );
}

export function CheckField({ label, name, isRequired = false }: Pick<SelectProps, 'label' | 'name' | 'isRequired'>) {
  return (
    <label className="check">
      <input type="checkbox" name={name} required={isRequired} /> {label}
    </label>
  );
}

export const asOptions = (values: string[]) => values.map((value) => [value, value] as const);
