/** Identifies the caller of a request. What the caller may do is decided in src/app/access.ts. */

import { hash } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { LRUCache } from 'lru-cache';
import type { Logger } from 'winston';
import { isLoopback } from '../common/loopback.ts';
import { Refusal } from '../common/model/errors.ts';
import type { Actor } from '../common/model/permissions.ts';
import { quote } from '../common/text/suggest.ts';
import type { Credentials } from '../config.ts';
import type { VerifyToken } from './tokens.ts';

const MAX_CACHED_TOKENS = 10_000;
const TOKEN_FORM = /^[\w-]+\.[\w-]+\.[\w-]*$/;
const ANONYMOUS: Actor = { name: 'anonymous', permissions: ['*'] };

export interface Access {
  needsCredentials: boolean;
  /** Throws for a request that may not even see health or the static pages. */
  admit(headers: IncomingHttpHeaders): void;
  /** The caller of an API route. */
  identify(headers: IncomingHttpHeaders): Actor | Promise<Actor>;
}

export function accessFor(credentials: Credentials, logger: Logger): Access {
  if (credentials.apiKeys || credentials.oidc) {
    return { needsCredentials: true, admit: () => {}, identify: bearerIdentifier(credentials, logger) };
  }
  return {
    needsCredentials: false,
    admit: assertLocal,
    identify(headers) {
      assertLocal(headers);
      return ANONYMOUS;
    },
  };
}

/**
 * Listening on loopback is not enough: any web page can make a browser call localhost, or point its own domain at
 * 127.0.0.1 (DNS rebinding).
 */
function assertLocal({ host = 'localhost', origin }: IncomingHttpHeaders): void {
  const port = loopbackPort(host);
  if (port === undefined) throw foreign('Host', host);
  if (origin !== undefined && loopbackPort(origin.replace(/^http:\/\//, '')) !== port) throw foreign('Origin', origin);
}

/** The port in a `host:port`: empty if it gives none, and undefined if the host is not this machine. */
function loopbackPort(authority: string): string | undefined {
  const [, hostname = '', port = ''] = /^(\[::1\]|[^:]+)(?::(\d+))?$/.exec(authority) ?? [];
  return isLoopback(hostname) ? port : undefined;
}

function foreign(header: string, value: string): Refusal {
  const rule = 'Without API_KEYS or OIDC_ISSUER, the service answers only to localhost and to its own pages.';
  return new Refusal('FORBIDDEN', `The ${header} ${quote(value)} is foreign. ${rule}`);
}

/** Reads the `Authorization` header. Only a token that is not in the cache needs a promise. */
function bearerIdentifier({ apiKeys = [], oidc }: Credentials, logger: Logger): Access['identify'] {
  // Only digests are compared, so the time that a look-up takes says nothing about a key.
  const keys = new Map(apiKeys.map(({ name, key, permissions }) => [hash('sha256', key), { name, permissions }]));
  const tokens = new LRUCache<string, Awaited<ReturnType<VerifyToken>>>({ max: MAX_CACHED_TOKENS });
  const verifier = oidc && import('./tokens.ts').then(({ tokenVerifier }) => tokenVerifier(oidc, logger));
  const wanted = [keys.size > 0 && 'an API key', oidc && 'a token'].filter(Boolean).join(' or ');

  async function verify(verifier: Promise<VerifyToken>, token: string, digest: string): Promise<Actor> {
    const verified = await (await verifier)(token);
    tokens.set(digest, verified);
    return verified.actor;
  }

  return ({ authorization = '' }) => {
    const bearer = /^Bearer +(\S+)$/i.exec(authorization)?.[1];
    if (!bearer) throw new Refusal('UNAUTHENTICATED', `Send ${wanted} in the header "Authorization: Bearer …".`);
    const digest = hash('sha256', bearer);
    const keyHolder = keys.get(digest);
    if (keyHolder) return keyHolder;
    const seen = tokens.get(digest);
    if (seen && Date.now() < seen.expiresAt) return seen.actor;
    if (verifier && TOKEN_FORM.test(bearer)) return verify(verifier, bearer, digest);
    const complaint = keys.size > 0 ? 'This API key is not one of the API_KEYS of the service.' : 'This is not a JWT.';
    throw new Refusal('UNAUTHENTICATED', complaint);
  };
}
