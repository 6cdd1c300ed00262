/** How a webhook's delivery, once its signature is checked, becomes a message. */

import { hash } from 'node:crypto';
import { type Json, memberOf } from '../common/json/exact.ts';
import type { SignatureScheme } from '../plan/trigger-schema.ts';
import type { Incoming } from './triggers.ts';

export interface HookRequest {
  name: string;
  bytes: Buffer;
  /** Their names are in lower case. */
  headers: Record<string, string>;
}

/** Signatures, and the credentials that a sender or a proxy may add. */
const SECRET_HEADER = /signature|authorization|cookie|token|secret|password|jwt|api-?key/;
const FORM_FIELD = 'payload=';

/** Undefined for GitHub's ping, which only tests the address. */
export function hookMessage(
  { name, bytes, headers }: HookRequest,
  scheme: SignatureScheme,
  read: (bytes: Buffer) => Json,
): Incoming | undefined {
  if (scheme === 'github' && headers['x-github-event'] === 'ping') return undefined;
  const body = read(scheme === 'github' ? withoutForm(bytes) : bytes);
  // Only what is signed can tell a repeat, and GitHub signs nothing but the body.
  const signedId = { standard: headers['webhook-id'], stripe: memberOf(body, 'id'), github: undefined }[scheme];
  const shown = Object.fromEntries(Object.entries(headers).filter(([header]) => !SECRET_HEADER.test(header)));
  return {
    source: { kind: 'webhook', name },
    id: typeof signedId === 'string' && signedId ? signedId : hash('sha256', bytes),
    routingKey: '',
    body: () => body,
    headers: () => shown,
  };
}

/** By default GitHub sends its JSON as a form's one field. */
function withoutForm(bytes: Buffer): Buffer {
  if (bytes.toString('latin1', 0, FORM_FIELD.length) !== FORM_FIELD) return bytes;
  return Buffer.from(new URLSearchParams(bytes.toString()).get('payload') ?? '');
}
