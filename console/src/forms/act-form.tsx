import type { ReactNode } from 'react';
import { useAct } from '@/data/use-act.ts';
import { Button } from '@/ui/button.tsx';
import { Problem } from '@/ui/notice.tsx';
import { onSubmit } from './read.ts';

interface Props<Answer> {
  submit: string;
  isDangerous?: boolean | undefined;
  disabled?: boolean;
  act(form: FormData): Promise<Answer>;
  onDone?(answer: Answer): void;
  children?: ReactNode;
}

/** A form that makes one call. A refusal is shown in place, and what was typed stays. */
export function ActForm<Answer>({ submit, isDangerous, disabled, act, onDone, children }: Props<Answer>) {
  const { mutate, error, isPending } = useAct(act, onDone);
  return (
    <form className="stack" onSubmit={onSubmit(mutate)}>
      {children}
      <Problem error={error} />
      <footer>
        <Button type="submit" kind={isDangerous ? 'danger' : 'primary'} disabled={disabled || isPending}>
          {submit}
        </Button>
      </footer>
    </form>
  );
}
