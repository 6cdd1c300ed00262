/** Who asks: the name that history records, and what they may do. */
export interface Actor {
  name: string;
  permissions: readonly string[];
}

/** Starts the name of a token's caller. No API key's name may, so the one can never pass for the other. */
export const TOKEN_CALLER_PREFIX = 'oidc:';

/** In the route table, for a route that asks for nothing but valid credentials. */
export const ANY_CALLER = 'any caller';

export function holdsPermission(actor: Actor, permission: string): boolean {
  return actor.permissions.includes('*') || actor.permissions.includes(permission);
}
