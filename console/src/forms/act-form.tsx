import { randomToken } from '@service/common/random.ts';
import { useMutation } from '@tanstack/react-query';
import { type ReactNode, useRef, useState } from 'react';
import { type CallOptions, ShiftlineError } from 'shiftline/client';
import { cache } from '@/data/cache.ts';
import { Button } from '@/ui/button.tsx';
import { Problem } from '@/ui/notice.tsx';
import { onSubmit } from './read.ts';

export interface ActFormProps<Answer> {
  submit: string;
  isDangerous?: boolean | undefined;
  disabled?: boolean | undefined;
  /** For a call that changes nothing. */
  isRepeatable?: boolean;
  /** Says why the form can no longer be sent. */
  obstacle?: ReactNode;
  /** `once` holds the form's idempotency key, so sending it again after a lost answer does not act twice. */
  act(form: FormData, once: CallOptions): Promise<Answer>;
  onDone?(answer: Answer): void;
  children?: ReactNode;
}

const SENT_BEFORE = new Error(
  'This form was sent before with other values, and that went through. Nothing more was done.',
);
const isKeyTaken = (error: Error | null) =>
  error instanceof ShiftlineError && error.code === 'IDEMPOTENCY_CONFLICT' && error.message.includes('idempotency key');

/** A form that makes one call, once. A refusal is shown in place, and what was typed stays. */
export function ActForm<Answer>(props: ActFormProps<Answer>) {
  const { submit, isDangerous, disabled, isRepeatable = false, obstacle, act, onDone, children } = props;
  const [idempotencyKey] = useState(randomToken);
  // A second press can come before the button has been drawn as disabled.
  const isSent = useRef(false);
  const { mutate, error, isPending, isSuccess } = useMutation({
    mutationFn: async (form: FormData) => act(form, { idempotencyKey }),
    onSettled(_answer, failure) {
      isSent.current = !failure && !isRepeatable;
      // Whatever is on the page is read again, since even a refusal may mean that it is stale.
      void cache.invalidateQueries();
    },
  });
  const isBusy = isPending || (isSuccess && !isRepeatable);
  function send(form: FormData) {
    if (isSent.current) return;
    isSent.current = true;
    mutate(form, { onSuccess: (answer) => onDone?.(answer) });
  }
  return (
    <form className="stack" onSubmit={onSubmit(send)}>
      {children}
      {!obstacle && <Problem error={isKeyTaken(error) ? SENT_BEFORE : error} />}
      <footer>
        <Button type="submit" kind={isDangerous ? 'danger' : 'primary'} disabled={disabled || isBusy || !!obstacle}>
          {submit}
        </Button>
      </footer>
      {/* Below the button, which must not move from under a click that is on its way. */}
      {!isBusy && obstacle}
    </form>
  );
}
