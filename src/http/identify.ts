/** From a request's `Authorization` header to its caller. */
import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Logger } from 'winston';
import { Refusal } from '../common/errors.ts';
import type { Actor } from '../common/permissions.ts';
import type { Credentials } from '../config.ts';
import type { VerifyToken } from './tokens.ts';

const MAX_CACHED_TOKENS = 10_000;
const TOKEN_FORM = /^[\w-]+\.[\w-]+\.[\w-]*$/;

/** Answers at once for a key, and for a token that it has seen before. */
export function identifier({ apiKeys = [], oidc }: Credentials, logger: Logger) {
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

  return (authorization = ''): Actor | Promise<Actor> => {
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
