/** The caller: the name that history records, and what they may do. */
export interface Actor {
  name: string;
  permissions: readonly string[];
}

/** Prefixes the name of a caller with an OIDC token. API key names may not use it, so they cannot impersonate one. */
export const TOKEN_CALLER_PREFIX = 'oidc:';

/** In the route table, for a route that asks for nothing but valid credentials. */
export const ANY_CALLER = 'any caller';

export function holdsPermission(actor: Actor, permission: string): boolean {
  return actor.permissions.includes('*') || actor.permissions.includes(permission);
}
