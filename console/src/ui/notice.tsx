import type { LucideIcon } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Failure } from 'shiftline/client';
import type { Tone } from './badge.tsx';
import { clipped } from './format.ts';

export function Notice({ tone, children }: { tone: Tone; children: ReactNode }) {
  return (
    <div className="notice" data-tone={tone} role={tone === 'failed' ? 'alert' : 'status'}>
      {children}
    </div>
  );
}

/** The service names the field of a request. A form has a checkbox for it. */
const forPerson = (message: string) =>
  message.replace('send "skip": true', 'tick the box above').replace('Send "rerun": true', 'Tick the box above');

export const Problem = ({ error }: { error: Error | null }) =>
  error && <Notice tone="failed">{forPerson(error.message)}</Notice>;

export function FailureText({ failure: { code, message } }: { failure: Failure }) {
  return (
    <span className="failure">
      {code && <code>{code}</code>} {clipped(message, 1000)}
    </span>
  );
}

export function Empty({ icon: Icon, title, children }: { icon: LucideIcon; title: string; children?: ReactNode }) {
  return (
    <div className="empty">
      <Icon />
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}
