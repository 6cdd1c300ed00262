/** Callers that bring a token from an OpenID Connect issuer. */

import { createRemoteJWKSet, errors, type JWTPayload, type JWTVerifyGetKey, jwtVerify } from 'jose';
import type { Logger } from 'winston';
import { z } from 'zod';
import { isJsonObject, type Json, type JsonObject, own } from '../common/json/exact.ts';
import { isTamperProof } from '../common/loopback.ts';
import { Refusal } from '../common/model/errors.ts';
import { type Actor, TOKEN_CALLER_PREFIX } from '../common/model/permissions.ts';
import { sparingWarnings } from '../common/warnings.ts';
import type { Issuer } from '../config.ts';

export type VerifyToken = (token: string) => Promise<{ actor: Actor; expiresAt: number }>;

const CLOCK_TOLERANCE_S = 5;
const DISCOVERY_TIMEOUT_MS = 5000;
const SUBJECT = /^[^\p{Cc}\p{Cs}]{1,255}$/u;

const discovery = z.object({ issuer: z.string(), jwks_uri: z.string() });

export function tokenVerifier(settings: Issuer, logger: Logger): VerifyToken {
  const { issuer, audience, permissionsClaim } = settings;
  const keys = issuerKeys(settings, logger);
  const checks = { issuer, audience, requiredClaims: ['exp', 'sub'], clockTolerance: CLOCK_TOLERANCE_S };
  return async (token) => {
    const { payload } = await jwtVerify(token, keys, checks).catch((error) => {
      throw error instanceof Refusal ? error : new Refusal('UNAUTHENTICATED', complaintAbout(error));
    });
    const { sub, exp = 0 } = payload;
    if (typeof sub !== 'string' || !SUBJECT.test(sub)) {
      throw new Refusal('UNAUTHENTICATED', 'The token\'s "sub" must be 1 to 255 printable characters.');
    }
    const actor = { name: TOKEN_CALLER_PREFIX + sub, permissions: permissionsIn(payload, permissionsClaim) };
    return { actor, expiresAt: (exp + CLOCK_TOLERANCE_S) * 1000 };
  };
}

/** The keys are fetched when first needed, so the service starts, and API keys work, while the issuer is down. */
function issuerKeys({ issuer, jwksUrl }: Issuer, logger: Logger): JWTVerifyGetKey {
  let keySet: Promise<JWTVerifyGetKey> | undefined;
  const locate = async () => createRemoteJWKSet(new URL(jwksUrl ?? (await discoverJwksUrl(issuer))));
  return async (header, token) => {
    try {
      keySet ??= locate().catch((error) => {
        keySet = undefined;
        throw error;
      });
      return await (await keySet)(header, token);
    } catch (error) {
      const { JWKSNoMatchingKey, JWKSMultipleMatchingKeys, JOSENotSupported } = errors;
      if ([JWKSNoMatchingKey, JWKSMultipleMatchingKeys, JOSENotSupported].some((kind) => error instanceof kind))
        throw error;
      const { message, cause } = error as Error;
      const reason = (cause as Error | undefined)?.message ?? message;
      sparingWarnings(logger)("The OIDC issuer's keys are unavailable", { reason });
      throw new Refusal(
        'UNAVAILABLE',
        "The token cannot be checked: the issuer's keys are unavailable. The log says why.",
      );
    }
  };
}

async function discoverJwksUrl(issuer: string): Promise<string> {
  const url = `${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`;
  const response = await fetch(url, { redirect: 'error', signal: AbortSignal.timeout(DISCOVERY_TIMEOUT_MS) });
  const found = discovery.safeParse(await response.json().catch(() => undefined)).data;
  if (!found) throw new Error(`${url} answered ${response.status}, without an "issuer" and a "jwks_uri"`);
  if (found.issuer !== issuer) throw new Error(`The issuer calls itself "${found.issuer}": set OIDC_ISSUER to that`);
  if (!isTamperProof(found.jwks_uri)) throw new Error('Its "jwks_uri" is not https: set OIDC_JWKS_URL');
  return found.jwks_uri;
}

/** A claim's name may hold dots, as a URL does, or lead into another, as `realm_access.roles` does. */
function permissionsIn(payload: JWTPayload, claim: string): string[] {
  const member = (holder: Json | undefined, key: string) => (isJsonObject(holder) ? own(holder, key) : undefined);
  const claims = payload as JsonObject;
  const value = member(claims, claim) ?? claim.split('.').reduce(member, claims);
  const listed = typeof value === 'string' ? value.split(' ') : Array.isArray(value) ? value : [];
  return listed.filter((permission): permission is string => typeof permission === 'string' && permission !== '');
}

function complaintAbout(error: unknown): string {
  if (error instanceof errors.JWTExpired) return 'The token has expired. Get a new one from the issuer.';
  if (!(error instanceof errors.JWTClaimValidationFailed))
    return "The token is not signed with one of the issuer's keys.";
  if (error.reason === 'missing') return `The token has no "${error.claim}" claim.`;
  if (error.claim === 'aud') return 'The token is meant for another audience than the OIDC_AUDIENCE of the service.';
  if (error.claim === 'iss') return 'The token is from another issuer than the OIDC_ISSUER of the service.';
  return error.claim === 'nbf' ? 'The token is not valid yet.' : `The token's "${error.claim}" claim is not valid.`;
}
