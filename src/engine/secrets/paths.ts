/**
 * Redaction by path, which is all that may change a message, an event, an output or a key. There are two kinds.
 * - `marks` come from plans. They hold for every value that a name ever has, and for each element of a list.
 * - `echoes` are the places where one value repeats a secret. They name a list's elements by their index.
 */
import { jsonEquals } from '../../common/canonical-json.ts';
import { isJsonObject, type Json, type JsonObject, own } from '../../common/json.ts';
import { REDACTED } from '../../common/redacted.ts';
import { mergeAll, pathsOfMembers, type SensitivePaths, sensitiveAt } from '../../plan/sensitive-paths.ts';
import type { Provenance, Secrets } from '../model.ts';

export type HiddenPaths = Pick<Secrets, 'marks' | 'echoes'>;

/** Among an object's echoes, this says that the member's key is sensitive too. */
const keyItself = (key: string) => `key ${key}`;

export function pathsAt(paths: HiddenPaths | undefined, ...path: string[]): HiddenPaths {
  return { marks: sensitiveAt(paths?.marks, ...path), echoes: sensitiveAt(paths?.echoes, ...path) };
}

export const pathsOfElement = ({ marks, echoes }: HiddenPaths, index: number): HiddenPaths => ({
  marks,
  echoes: sensitiveAt(echoes, String(index)),
});

export const hasPaths = ({ marks, echoes }: HiddenPaths) => marks !== undefined || echoes !== undefined;

/** Copies the object only if a member changes. */
export function mapMembers(object: JsonObject, map: (member: Json, key: string) => Json): JsonObject {
  let mapped = object;
  for (const key of Object.keys(object)) {
    const member = map(object[key] as Json, key);
    if (member === object[key]) continue;
    if (mapped === object) mapped = { ...object };
    // The copy has this key as its own, so even `__proto__` is plain data here.
    mapped[key] = member;
  }
  return mapped;
}

/** Copies the object only if a key changes. */
export function mapKeys(object: JsonObject, map: (key: string) => string): JsonObject {
  if (Object.keys(object).every((key) => map(key) === key)) return object;
  return Object.fromEntries(Object.entries(object).map(([key, member]) => [map(key), member]));
}

export function hide(value: Json, paths: HiddenPaths): Json {
  if (!hasPaths(paths)) return value;
  if (paths.marks === true || paths.echoes === true) return REDACTED;
  if (Array.isArray(value)) return value.map((element, index) => hide(element, pathsOfElement(paths, index)));
  return isJsonObject(value) ? hideMembers(value, paths) : value;
}

/** For params and results, which stay objects even where all of them is sensitive. */
export function hideMembers(object: JsonObject, paths: HiddenPaths): JsonObject {
  if (!hasPaths(paths)) return object;
  const hidden = mapMembers(object, (member, key) => hide(member, pathsAt(paths, key)));
  return paths.echoes ? mapKeys(hidden, (key) => (sensitiveAt(paths.echoes, keyItself(key)) ? REDACTED : key)) : hidden;
}

/** The places where `value` differs from a redacted form of it. */
export function echoesBetween(value: Json, redacted: Json): SensitivePaths | undefined {
  if (value === redacted) return undefined;
  if (Array.isArray(value) && Array.isArray(redacted) && value.length === redacted.length) {
    return pathsOfMembers(value.map((element, at) => [String(at), echoesBetween(element, redacted[at] as Json)]));
  }
  if (!isJsonObject(value) || !isJsonObject(redacted)) return !jsonEquals(value, redacted) || undefined;
  return pathsOfMembers(
    Object.entries(value).flatMap(([key, member]) => {
      const other = own(redacted, key);
      if (other === undefined) return [key, keyItself(key)].map((name) => [name, true] as const);
      return [[key, echoesBetween(member, other)] as const];
    }),
  );
}

/** SensitivePaths that cover a value's echoes, for where they must hold for other values of the same name too. */
export function pathsOfEchoes(value: Json, echoes: SensitivePaths | undefined): SensitivePaths | undefined {
  if (echoes === undefined || echoes === true) return echoes;
  if (Array.isArray(value))
    return mergeAll(value.map((each, at) => pathsOfEchoes(each, sensitiveAt(echoes, String(at)))));
  const members = isJsonObject(value) ? Object.entries(value) : [];
  if (members.some(([key]) => sensitiveAt(echoes, keyItself(key)))) return true;
  return pathsOfMembers(members.map(([key, member]) => [key, pathsOfEchoes(member, sensitiveAt(echoes, key))]));
}

/** `paths` with those of one member replaced. It is given back itself where they are the same. */
export function withMember(
  paths: SensitivePaths | undefined,
  key: string,
  inner: SensitivePaths | undefined,
): SensitivePaths | undefined {
  if (sensitiveAt(paths, key) === inner) return paths;
  return pathsOfMembers([...Object.entries(paths ?? {}).filter(([other]) => other !== key), [key, inner]]);
}

export function provenanceAt(whole: Provenance | undefined, ...path: string[]): Provenance | undefined {
  const [reported, withheld] = [sensitiveAt(whole?.reported, ...path), sensitiveAt(whole?.withheld, ...path)];
  return (reported ?? withheld) && { reported, withheld };
}

export function provenanceOfMembers(members: [string, Provenance | undefined][]): Provenance | undefined {
  const gather = (kind: keyof Provenance) => pathsOfMembers(members.map(([key, inner]) => [key, inner?.[kind]]));
  return provenanceAt({ reported: gather('reported'), withheld: gather('withheld') });
}
