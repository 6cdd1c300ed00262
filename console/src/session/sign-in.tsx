import { useMutation } from '@tanstack/react-query';
import { Field } from '@/forms/field.tsx';
import { onSubmit, textOf } from '@/forms/read.ts';
import logo from '@/shell/logo.svg';
import { Button } from '@/ui/button.tsx';
import { Notice } from '@/ui/notice.tsx';
import { clientWith, switchKey } from './client.ts';

export function SignIn({ problem }: { problem: string | undefined }) {
  const signIn = useMutation({
    mutationFn: async (key: string | undefined) => clientWith(key).getCaller(),
    onSuccess: (_caller, key) => switchKey(key),
  });
  const message = signIn.error?.message ?? problem;
  return (
    <main className="sign-in">
      <form className="panel stack" onSubmit={onSubmit((form) => signIn.mutate(textOf(form, 'key')))}>
        <img src={logo} alt="" width={32} height={32} />
        <h1>Sign in to Shiftline</h1>
        <Field label="API key or token" hint="It is kept until you close this tab." isRequired>
          {(props) => <input {...props} name="key" type="password" autoComplete="current-password" />}
        </Field>
        {message && <Notice tone="failed">{message}</Notice>}
        <Button kind="primary" type="submit" disabled={signIn.isPending}>
          Sign in
        </Button>
      </form>
    </main>
  );
}
