/** Who asks: the name that history records, and what they may do. */
export interface Actor {
  name: string;
  permissions: readonly string[];
}

export function holdsPermission(actor: Actor, permission: string): boolean {
  return actor.permissions.includes('*') || actor.permissions.includes(permission);
}
