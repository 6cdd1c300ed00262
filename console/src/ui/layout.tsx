import { type ReactNode, useEffect, useId } from 'react';
import { capitalised } from './format.ts';

interface PageProps {
  title: string;
  above?: ReactNode;
  beside?: ReactNode;
  below?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, above, beside, below, actions, children }: PageProps) {
  useEffect(() => {
    document.title = `${title} · Shiftline`;
  }, [title]);
  return (
    <>
      <header className="page-head">
        <div>
          {above && <div className="crumbs">{above}</div>}
          <div className="row">
            <h1>{title}</h1>
            {beside}
          </div>
          {below && <div className="facts">{below}</div>}
        </div>
        <div className="row">{actions}</div>
      </header>
      {children}
    </>
  );
}

interface PanelProps {
  title: string;
  tools?: ReactNode;
  className?: string;
  children: ReactNode;
}

export function Panel({ title, tools, className = '', children }: PanelProps) {
  const id = useId();
  return (
    <section className={`panel ${className}`} aria-labelledby={id}>
      <header>
        <h2 id={id}>{title}</h2>
        <div className="row">{tools}</div>
      </header>
      {children}
    </section>
  );
}

interface ChoiceProps<Option> {
  label: string;
  options: readonly Option[];
  value: Option;
  textOf?(option: Option): string;
  onChange(option: NoInfer<Option>): void;
}

export function Choice<Option extends string>({
  label,
  options,
  value,
  textOf = capitalised,
  onChange,
}: ChoiceProps<Option>) {
  return (
    <fieldset className="choice" aria-label={label}>
      {options.map((option) => (
        <button key={option} type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
          {textOf(option)}
        </button>
      ))}
    </fieldset>
  );
}
