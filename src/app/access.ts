/** The checks of what a caller is permitted to do. */
import type { Route } from '../api/routes.ts';
import { Refusal } from '../common/model/errors.ts';
import { type Actor, ANY_CALLER, holdsPermission } from '../common/model/permissions.ts';
import { quote } from '../common/text/suggest.ts';
import type { Outline } from '../engine/model.ts';
import type { RevealQuery } from './views.ts';

export function requireAnyOf(actor: Actor, permissions: readonly string[]): void {
  if (permissions.some((permission) => holdsPermission(actor, permission))) return;
  const message = `This needs the permission ${permissions.map(quote).join(' or ')}, which ${quote(actor.name)} lacks.`;
  throw new Refusal('FORBIDDEN', message, { needsOneOf: [...permissions] });
}

/** `read` allows any pipeline. `run` allows those that the caller started, and their children. */
export function requireMayRead(actor: Actor, { initiator }: Pick<Outline, 'initiator'>): void {
  // An initiator without permissions is a trigger. Its pipelines belong to no caller, even one with the same name.
  const isOwn = initiator.name === actor.name && initiator.permissions.length > 0;
  requireAnyOf(actor, isOwn ? ['read', 'run'] : ['read']);
}

export function requireMayCall(actor: Actor, { permissions }: Route): void {
  if (!permissions.includes(ANY_CALLER)) requireAnyOf(actor, permissions);
}

export function requireMayReveal(actor: Actor, query: unknown): void {
  if ((query as RevealQuery).reveal) requireAnyOf(actor, ['sensitive:read']);
}
