/** The difference between two JSON values. It is small where the newer one shares most of its parts with the older. */

import { isJsonObject, type Json, type JsonObject, own } from './exact.ts';

/** A member whose delta is null is removed. `drop` holds indexes of the older list. */
export type Delta = { set: Json } | { members: [key: string, Delta | null][] } | { drop: number[]; append: Json[] };

/** Undefined if there is no difference. As in JSON, a member that is undefined counts as absent. */
export function deltaBetween(before: Json | undefined, after: Json): Delta | undefined {
  if (before === after) return undefined;
  if (Array.isArray(before) && Array.isArray(after)) return deltaOfLists(before, after);
  if (!isJsonObject(before) || !isJsonObject(after)) return { set: after };
  const members: [string, Delta | null][] = [];
  for (const key of new Set([...Object.keys(before), ...Object.keys(after)])) {
    const [old, value] = [own(before, key), own(after, key)];
    const delta = value !== undefined ? deltaBetween(old, value) : old === undefined ? undefined : null;
    if (delta !== undefined) members.push([key, delta]);
  }
  return members.length > 0 ? { members } : undefined;
}

function deltaOfLists(before: Json[], after: Json[]): Delta | undefined {
  const drop: number[] = [];
  let kept = 0;
  for (const [index, element] of before.entries()) {
    if (element === after[kept]) kept += 1;
    else drop.push(index);
  }
  return drop.length > 0 || kept < after.length ? { drop, append: after.slice(kept) } : undefined;
}

/** Leaves `before` as it is. */
export function applyDelta(before: Json | undefined, delta: Delta): Json {
  if ('set' in delta) return delta.set;
  if ('drop' in delta) {
    const dropped = new Set(delta.drop);
    return [...(before as Json[]).filter((_, index) => !dropped.has(index)), ...delta.append];
  }
  const members = new Map(Object.entries(before as JsonObject));
  for (const [key, inner] of delta.members) {
    if (inner) members.set(key, applyDelta(members.get(key), inner));
    else members.delete(key);
  }
  return Object.fromEntries(members);
}
