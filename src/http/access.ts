/** Who is calling, and whether they may. */
import { hash } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { Refusal } from '../common/errors.ts';
import { isLoopback } from '../common/loopback.ts';
import { type Actor, holdsPermission } from '../common/permissions.ts';
import { quote } from '../common/suggest.ts';
import type { ApiKey } from '../config.ts';

export interface Access {
  /** Throws for a request that may not even see health or the static pages. */
  admit(headers: IncomingHttpHeaders): void;
  /** The caller of an API route. */
  identify(headers: IncomingHttpHeaders): Actor;
}

const ANONYMOUS: Actor = { name: 'anonymous', permissions: ['*'] };

export function accessFor(apiKeys: readonly ApiKey[] | undefined): Access {
  if (apiKeys) return { admit: () => {}, identify: identifyByKey(apiKeys) };
  return {
    admit: refuseForeigners,
    identify(headers) {
      refuseForeigners(headers);
      return ANONYMOUS;
    },
  };
}

function identifyByKey(apiKeys: readonly ApiKey[]): Access['identify'] {
  // Only digests are compared, so the time that a look-up takes says nothing about a key.
  const actors = new Map(apiKeys.map(({ name, key, permissions }) => [hash('sha256', key), { name, permissions }]));
  return ({ authorization = '' }) => {
    const token = /^Bearer +(\S+)$/i.exec(authorization)?.[1];
    if (!token) throw new Refusal('UNAUTHENTICATED', 'Send an API key in the header "Authorization: Bearer <key>".');
    const actor = actors.get(hash('sha256', token));
    if (!actor) throw new Refusal('UNAUTHENTICATED', 'This API key is not one of the API_KEYS of the service.');
    return actor;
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
  const rule = 'Without API_KEYS, the service answers only to localhost and to its own pages.';
  return new Refusal('FORBIDDEN', `The ${header} ${quote(value)} is foreign. ${rule}`);
}

export function requireAnyOf(actor: Actor, permissions: readonly string[]): void {
  if (permissions.some((permission) => holdsPermission(actor, permission))) return;
  const message = `This needs the permission ${permissions.map(quote).join(' or ')}, which ${quote(actor.name)} lacks.`;
  throw new Refusal('FORBIDDEN', message, { needsOneOf: [...permissions] });
}
