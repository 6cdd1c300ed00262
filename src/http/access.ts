/** Who is calling, and whether they may. */

import type { IncomingHttpHeaders } from 'node:http';
import type { Logger } from 'winston';
import { Refusal } from '../common/errors.ts';
import { isLoopback } from '../common/loopback.ts';
import { type Actor, holdsPermission } from '../common/permissions.ts';
import { quote } from '../common/suggest.ts';
import type { Credentials } from '../config.ts';
import type { Outline } from '../engine/model.ts';
import { identifier } from './identify.ts';

export interface Access {
  needsCredentials: boolean;
  /** Throws for a request that may not even see health or the static pages. */
  admit(headers: IncomingHttpHeaders): void;
  /** The caller of an API route. */
  identify(headers: IncomingHttpHeaders): Actor | Promise<Actor>;
}

const ANONYMOUS: Actor = { name: 'anonymous', permissions: ['*'] };

export function accessFor(credentials: Credentials, logger: Logger): Access {
  if (credentials.apiKeys || credentials.oidc) {
    const identify = identifier(credentials, logger);
    return { needsCredentials: true, admit: () => {}, identify: (headers) => identify(headers.authorization) };
  }
  return {
    needsCredentials: false,
    admit: refuseForeigners,
    identify(headers) {
      refuseForeigners(headers);
      return ANONYMOUS;
    },
  };
}

/** Listening on loopback is not enough: any web page can make a browser call it, or point its own name at it. */
function refuseForeigners({ host = 'localhost', origin }: IncomingHttpHeaders): void {
  const port = loopbackPort(host);
  if (port === undefined) throw foreign('Host', host);
  if (origin !== undefined && loopbackPort(origin.replace(/^http:\/\//, '')) !== port) throw foreign('Origin', origin);
}

/** The port of a `host:port` on this machine, which is empty for the default. */
function loopbackPort(authority: string): string | undefined {
  const [, hostname = '', port = ''] = /^(\[::1\]|[^:]+)(?::(\d+))?$/.exec(authority) ?? [];
  return isLoopback(hostname) ? port : undefined;
}

function foreign(header: string, value: string): Refusal {
  const rule = 'Without API_KEYS or OIDC_ISSUER, the service answers only to localhost and to its own pages.';
  return new Refusal('FORBIDDEN', `The ${header} ${quote(value)} is foreign. ${rule}`);
}

export function requireAnyOf(actor: Actor, permissions: readonly string[]): void {
  if (permissions.some((permission) => holdsPermission(actor, permission))) return;
  const message = `This needs the permission ${permissions.map(quote).join(' or ')}, which ${quote(actor.name)} lacks.`;
  throw new Refusal('FORBIDDEN', message, { needsOneOf: [...permissions] });
}

/** `read` allows any pipeline. `run` allows those that the caller started, and their children. */
export function requireMayRead(actor: Actor, { initiator }: Pick<Outline, 'initiator'>): void {
  // What a trigger starts has no permissions, and belongs to no caller, whatever its initiator is called.
  const isOwn = initiator.name === actor.name && initiator.permissions.length > 0;
  requireAnyOf(actor, isOwn ? ['read', 'run'] : ['read']);
}
